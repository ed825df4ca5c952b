# The stirred tank with limits, as its engineer knows it: both balances are right, but the
# laboratory's kinetics are 20% slow at 325 K, with an activation temperature 20% low. The true
# process is in processes/cstr-limited.yaml.
name: cstr-limited
sample_time: 26 s
time_unit: min

states:
  Ca: {unit: mol/L}
  T: {unit: K}
actions:
  Tc: {unit: K, range: [290, 310]}
setpoints:
  Ca_sp: {unit: mol/L}

parameters:
  dilution: 100 / 100                    # flow over volume, 1/min
  Ca_feed: 1
  T_feed: 350
  heating: 5e4 / (1000 * 0.239)          # heat of reaction over heat capacity, K L/mol
  cooling: 5e4 / (1000 * 0.239 * 100)    # UA over the contents' heat capacity, 1/min

equations:
  rate: 0.116917 * exp(-7000 * (1 / T - 1 / 325)) * Ca
  d(Ca): dilution * (Ca_feed - Ca) - rate
  d(T): dilution * (T_feed - T) + heating * rate + cooling * (Tc - T)

laws:
  only_consumed: 0 <= next(Ca) <= Ca_feed + (Ca - Ca_feed) * exp(-dilution * dt)
  coolant_warms: slope(next(T), Tc) >= 0
  warmth_converts: slope(next(Ca), Tc) <= 0

limits:
  temperature: 321 <= T <= 327
stop: T > 335
reward: -((next(Ca) - Ca_sp) / 0.3)^2 - 0.01 * ((Tc - Tc[-1]) / 20)^2
