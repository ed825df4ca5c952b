states: [x]
actions: [u]
equations:
  next(x): table(u, "gain.csv") + table(x, "own")
tables: {own: [[0, 1], [2, 3]]}
u;gain
0;0,5
1;2
