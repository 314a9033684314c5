sources:
  - table: public.orders
    database: ${SHOP_DATABASE_URL}
    object: Order

  - folder: ${REFUNDS_FOLDER:-drop}
    object: Refund
    id: payload.refund_id # so that a file dropped twice refunds once
    settle: PT1S
    decimal: ","
    columns:
      amount: number
