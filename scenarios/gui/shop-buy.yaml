extends: _suite.yaml
summary: Buy a product on a phone
helpers: |
  TASK = "In Shop, buy {product} with delivery by {delivery}."
  LEGS = [["Shop", "{product}", "Buy now", {"Delivery": "{delivery}"}, "Place order"]]
