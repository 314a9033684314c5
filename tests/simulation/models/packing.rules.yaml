process: packing
rules:
  - {on: instance-start, when: v = 0, then: [suspend instance, compensate helper, continue instance]}
  - {on: select, task: pack, when: v = 1, then: [replace helper]}
  - {on: task-start, when: v = 2, then: [suspend task, compensate helper, continue task]}
  - {on: task-end, when: weight = 0, then: [restart task]}
  - {on: task-abort, when: exception.reason = "0", then: [force-fail task]}
  - {on: resource-unavailable, then: [remove task]}
  - {on: task-timeout, then: [compensate helper], except: [{when: v > 7, then: [force-complete task]}]}
  - {on: constraint-violation, when: v = 3, then: [suspend task, compensate helper, continue task]}
  - {on: external, when: exception.name = "fraud", then: [remove instance]}
  - {on: external, task: pack, when: exception.name = "skip", then: [force-complete task]}
  - {on: instance-cancel, then: [compensate helper]}
  - {on: instance-end, when: v = 4, then: [compensate helper]}
