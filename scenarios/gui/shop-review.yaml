extends: _suite.yaml
summary: Review a product on a phone
helpers: |
  TASK = 'In Shop, review {product} with the comment "{phrase}" and the rating {rating}.'
  LEGS = [["Shop", "{product}", "Review", {"Comment": "{phrase}", "Rating": "{rating}"}, "Publish"]]
