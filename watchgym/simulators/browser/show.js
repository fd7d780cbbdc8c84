// Put a page on the screen, and answer a question about it. What is null stays as it is.
// The debugging protocol runs this, while the page's own scripts are off.
async ([html, style, question]) => {
  // A page's named elements can shadow what `document` and a form have, so go through the prototypes.
  const get = (type, name, node) => Reflect.get(type.prototype, name, node);
  const call = (type, name, node, ...given) => type.prototype[name].apply(node, given);
  const body = get(Document, "body", document);

  if (style !== null) get(Document, "head", document).lastElementChild.textContent = style;
  if (html !== null) {
    // A template's content is inert, so what could navigate, connect or nest a page goes before it can act.
    const parsed = call(Document, "createElement", document, "template");
    parsed.innerHTML = html;
    const active = "script, meta, link, base, iframe, frame, fencedframe, object, embed, audio, video";
    const moving = "marquee, animate, animateMotion, animateTransform, set";
    for (const node of parsed.content.querySelectorAll(`${active}, ${moving}`)) call(Element, "remove", node);
    // A real focus would scroll, which is state that the browser must not have.
    for (const node of parsed.content.querySelectorAll("[autofocus]")) {
      call(Element, "removeAttribute", node, "autofocus");
      call(Element, "setAttribute", node, "data-focused", "");
    }
    body.replaceChildren(parsed.content);
    await Promise.allSettled([...body.querySelectorAll("img[src^='data:']")].map((image) => image.decode()));
  }
  if (question === "paint") return null;

  const attribute = (node, name) => call(Element, "getAttribute", node, name);
  const isSeen = (node) => call(Element, "checkVisibility", node, { opacityProperty: true });
  const at = (x, y) => {
    const top = call(Document, "elementsFromPoint", document, x, y).find(isSeen);
    return top ? call(Element, "closest", top, "[id]") : null;
  };
  if (question !== "elements") {
    const hit = at(...question);
    return hit && attribute(hit, "id");
  }

  const elements = [];
  for (const node of body.querySelectorAll("[id]")) {
    const edges = call(Element, "getBoundingClientRect", node);
    const box = [
      Math.max(edges.left, 0),
      Math.max(edges.top, 0),
      Math.min(edges.right, innerWidth),
      Math.min(edges.bottom, innerHeight),
    ].map(Math.round);
    const isOnScreen = box[0] < box[2] && box[1] < box[3];
    if (!isOnScreen || at((box[0] + box[2]) >> 1, (box[1] + box[3]) >> 1) !== node) continue;
    // The text of an inner element is that element's, and it may be covered.
    const text = call(Element, "querySelector", node, "[id]") ? "" : (node.innerText ?? node.textContent);
    const label = attribute(node, "aria-label") ?? attribute(node, "placeholder") ?? attribute(node, "alt");
    const element = {
      id: attribute(node, "id"),
      role: attribute(node, "role") ?? get(Element, "localName", node),
      label: String(label ?? text).replace(/\s+/g, " ").trim(),
      box,
    };
    const isChoice = node instanceof HTMLInputElement && ["checkbox", "radio"].includes(node.type);
    const isField = node instanceof HTMLInputElement || node instanceof HTMLTextAreaElement;
    if (isChoice) element.checked = node.checked;
    else if (isField) element.value = node.type === "password" ? "•".repeat(node.value.length) : node.value;
    if (attribute(node, "aria-checked") !== null) element.checked = attribute(node, "aria-checked") === "true";
    if (attribute(node, "data-focused") !== null) element.focused = true;
    elements.push(element);
  }
  return elements;
}
