process: ticket
rules:
  - on: external
    when: exception.name = "fraud"
    then: [suspend instance]
