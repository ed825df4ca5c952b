sample_time: 1 min
states:
  x: {column: [TI-4, TI-004.PV], bad: 888.8, valid: [0, 150], shift: -90 s, resample: mean}
  c: {measured: sometimes, initial: 0}
actions: {u: {shift: -1 sample, max_gap: none}}
log:
  keep: Mode == "RUN" and column("FIC-7.PV") > 0.5 and x < 2
  bad: [-9999, 0]
  max_gap: 2 h
  files: joined
