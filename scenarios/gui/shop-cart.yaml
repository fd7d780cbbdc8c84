extends: _suite.yaml
summary: Put two products in the cart on a phone
helpers: |
  TASK = "In Shop, add {product} to the cart, then add {product2} to the cart."
  LEGS = [
      ["Shop", "{product}", "Add to cart"],
      ["Shop", "{product2}", "Add to cart"],
  ]
