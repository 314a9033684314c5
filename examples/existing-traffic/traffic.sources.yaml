sources:
  # A relay publishes each Stripe-style webhook as it came. The event's id makes a repeated webhook a duplicate.
  - exchange: ${WEBHOOK_EXCHANGE:-webhooks}
    pattern: "stripe.#"
    when: payload.livemode
    name: payload.type
    id: payload.id
    payload: payload.data.object

  # MassTransit has a fanout exchange for each message type, and wraps the message in an envelope.
  - exchange: ${REQUEST_EXCHANGE:-Shop.Contracts:SubscriptionRequested}
    name: substring after(payload.messageType[1], "Shop.Contracts:")
    id: payload.messageId
    payload: payload.message

  # Spring AMQP's JSON converter names the Java class in a header. The queue exists, and nobody else consumes it.
  - queue: ${ACCOUNT_QUEUE:-account-events}
    name: split(envelope.headers.__TypeId__, "[.]")[-1]
