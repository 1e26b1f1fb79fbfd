- debug: {msg: long enough}
  when: "'abc' is longer_than 2"
- debug: {msg: too short}
  when: "'abc' is longer_than(length=3)"
