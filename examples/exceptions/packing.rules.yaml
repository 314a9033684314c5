process: packing
rules:
  - name: fragile goods
    on: select
    task: pack
    when: order.fragile
    then: [replace pack_by_hand]

  - name: a large order is late
    on: task-timeout
    task: pack
    when: order.total > 1000
    then: [suspend instance, compensate escalate, continue instance]
    cornerstone: {order: {total: 4200}, customer: {tier: silver}}
    except:
      - name: gold customers get a packed spare
        when: customer.tier = "gold"
        then: [force-complete task]
        cornerstone: {order: {total: 1500}, customer: {tier: gold}}

  - on: external
    when: exception.name = "fraud"
    then: [remove instance]
