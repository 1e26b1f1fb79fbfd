- debug:
  wen: true
