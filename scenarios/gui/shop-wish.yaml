extends: _suite.yaml
summary: Save a product from far down the page on a phone
state: {long: shop}
helpers: |
  TASK = "In Shop, put {product} on the wish list."
  LEGS = [["Shop", "{product}", "Wish list"]]
