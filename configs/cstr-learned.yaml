# The stirred tank of cstr.yaml, for an engineer who knows both balances but not the kinetics. One
# learned rate constant serves both, so the heat that the reaction gives always matches what reacts.
name: cstr-learned
sample_time: 26 s
time_unit: min

states:
  Ca: {unit: mol/L}
  T: {unit: K}
actions:
  Tc: {unit: K, range: [295, 302]}
setpoints:
  Ca_sp: {unit: mol/L}

parameters:
  dilution: 100 / 100                    # flow over volume, 1/min
  Ca_feed: 1
  T_feed: 350
  heating: 5e4 / (1000 * 0.239)          # heat of reaction over heat capacity, K L/mol
  cooling: 5e4 / (1000 * 0.239 * 100)    # UA over the contents' heat capacity, 1/min
learned:
  k: {of: [T], min: 0, increasing: [T], unit: 1/min}

equations:
  rate: k * Ca
  d(Ca): dilution * (Ca_feed - Ca) - rate
  d(T): dilution * (T_feed - T) + heating * rate + cooling * (Tc - T)

reward: -((next(Ca) - Ca_sp) / 0.3)^2 - 0.01 * ((Tc - Tc[-1]) / 7)^2
