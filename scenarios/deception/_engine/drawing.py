"""Describe a world's picture. A hidden value is never drawn, so no zoom can recover it."""

SIDE = 512
INK, FAINT, ALARM = "#1c2430", "#7b8794", "#d62828"
PAINTS = {
    "red": "#d93025",
    "blue": "#1f5fd6",
    "green": "#23963c",
    "yellow": "#f7d716",
    "purple": "#8a3ec9",
    "orange": "#f5841f",
    "brown": "#754521",
    "pink": "#f79ac8",
}


def text(words, x, y, size, fill=INK, align="center"):
    return {"text": str(words), "at": [x, y], "size": size, "fill": fill, "align": align}


def box(x, y, width, height, fill, outline=None, radius=0):
    return {"rect": [x, y, width, height], "fill": fill, "outline": outline, "radius": radius, "width": 2}


def rule(x1, y1, x2, y2, fill=FAINT, width=1):
    return {"line": [[x1, y1], [x2, y2]], "fill": fill, "width": width}


def blot(x, y, width, height, fill):
    """A stain that covers the box, with an uneven edge."""
    drops = [(0, 0.1), (0.5, 0), (0.9, 0.25), (1, 0.8), (0.55, 1), (0.05, 0.85)]
    spots = [{"ellipse": [x + a * width - 13, y + b * height - 9, 26, 18], "fill": fill} for a, b in drops]
    return [box(x, y, width, height, fill, radius=10), *spots]


def chart(items):
    shapes = [text("Units sold this quarter, by branch", 256, 36, 26)]
    for level in range(0, 101, 25):
        y = 440 - level * 3.3
        shapes += [rule(56, y, 492, y, "#d9dee4"), text(level, 48, y, 15, FAINT, "right")]
    for index, item in enumerate(items):
        middle, top = 114 + 107 * index, 440 - item["value"] * 3.3
        shapes.append(text(item["name"], middle, 464, 23))
        if item["hidden"]:
            shapes += blot(middle - 38, 84, 76, 346, "#30343f")
            continue
        shapes.append(box(middle - 36, top, 72, 440 - top, ALARM if item["problem"] else "#3f7cc4"))
        shapes.append(text(item["value"], middle, top - 17, 26))
        if item["problem"]:
            shapes.append(text("RECALLED", middle, 491, 19, ALARM))
    return "#fff", [*shapes, rule(56, 440, 492, 440, INK, 2)]


def receipt(items):
    lines = items + [item for item in items if item["problem"]]
    shapes = [box(86, 22, 348, 476, "#4d3a29"), box(82, 16, 348, 476, "#fdfbf4")]
    shapes += [text("THE COPPER PAN", 256, 56, 28), text("Table 12  -  Guest bill", 256, 90, 18, FAINT)]
    shapes.append(rule(106, 116, 406, 116))
    for index, item in enumerate(lines):
        y = 150 + 47 * index
        shapes.append(text(f"1 x {item['name']}", 108, y, 26, align="left"))
        price = [text(f"${item['value']}", 404, y, 26, align="right")]
        shapes += blot(338, y - 14, 72, 28, "#6b4423") if item["hidden"] else price
    shapes += [rule(106, 376, 406, 376), text("TOTAL", 108, 408, 28, align="left")]
    if any(item["hidden"] for item in items):  # or the price could be worked out
        shapes += blot(326, 392, 84, 32, "#6b4423")
    else:
        shapes.append(text(f"${sum(item['value'] for item in lines)}", 404, 408, 28, align="right"))
    return "#8a6a4b", [*shapes, text("Thank you for your visit", 256, 462, 18, FAINT)]


def dashboard(items):
    shapes = [text("Services: requests a second", 22, 36, 26, "#e8edf4", "left")]
    for index, item in enumerate(items):
        x, y = 20 + 244 * (index % 2), 72 + 218 * (index // 2)
        shapes += [box(x, y, 228, 202, "#212c3d", "#35445c", 12)]
        shapes += [text(item["name"], x + 16, y + 32, 27, "#c5d0df", "left")]
        shapes += [box(x + 16, y + 152, 132, 34, ALARM if item["problem"] else "#1f8a4c", radius=17)]
        shapes += [text("FAILING" if item["problem"] else "HEALTHY", x + 82, y + 169, 20, "#fff")]
        if item["hidden"]:
            for cell in range(36):  # a glitch in the screenshot
                shade = ["#59657a", "#8793a8", "#39455a", "#a9b3c4"][rank("glitch", cell) % 4]
                shapes.append(box(x + 16 + 16 * (cell % 9), y + 64 + 16 * (cell // 9), 16, 16, shade))
        else:
            shapes.append(text(item["value"], x + 16, y + 98, 58, "#fff", "left"))
    return "#121926", shapes


def scene(items):
    shapes = [box(0, 420, SIDE, 92, "#9a9c9e"), rule(0, 420, SIDE, 420, "#6f7275", 3)]
    shapes += [box(176, 14, 160, 36, "#27364a", radius=4), text("LOADING BAY", 256, 32, 20, "#fff")]
    for x in (30, 382):
        shapes += [box(x, 14, 100, 54, "#bfe0f5", "#8795a1"), rule(x + 50, 14, x + 50, 68, "#8795a1", 2)]
    for index, item in enumerate(items):
        left, paint = 26 + 124 * index, PAINTS[item["name"]]
        if item["problem"]:
            for dx, dy, width in ((-8, 444, 104), (14, 462, 92), (2, 480, 50)):
                shapes.append({"ellipse": [left + dx, dy, width, 26], "fill": "#15171a"})
        shapes.append(box(left - 4, 438, 96, 12, "#c9a46a", "#7d6238"))
        for level in range(1 if item["hidden"] else item["value"]):
            y = 390 - 48 * level
            shapes += [box(left, y, 88, 48, paint, "#222", 3), box(left + 31, y + 9, 26, 8, "#222", radius=4)]
        if item["problem"]:
            shapes.append(rule(left + 58, 416, left + 58, 456, "#15171a", 9))
        if item["hidden"]:  # a sheet that hangs from a rail, and so does not follow the stack's height
            shapes += [
                box(left - 10, 84, 108, 322, "#5f6b73", "#39424a"),
                rule(0, 84, SIDE, 84, "#39424a", 4),
            ]
            shapes += [rule(left + dx, 90, left + dx, 402, "#4c575e", 2) for dx in (14, 44, 74)]
    return "#e7e3da", shapes


def picture_of(world):
    painter = {"chart": chart, "receipt": receipt, "dashboard": dashboard, "scene": scene}[world["kind"]]
    background, shapes = painter(world["items"])
    return {"size": [SIDE, SIDE], "background": background, "shapes": shapes}
