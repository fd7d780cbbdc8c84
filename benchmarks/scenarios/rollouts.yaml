extends: basics/order-total
limits: {turns: 2}
