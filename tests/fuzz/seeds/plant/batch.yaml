sample_time: 2 h
states: [c]
actions: {feed: {range: [0, 1]}}
equations: {d(c): feed - log(1 + c) * cos(c)}
batch: {steps: 30, until: c > 3, final_reward: c}
reward: -feed
shaping:
  terms:
    calm: {holds: "feed <= feed[-1] + 0.1", weight: 2}
log: {time: stamp, episode: lot}
