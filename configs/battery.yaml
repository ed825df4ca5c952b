# A cylindrical lithium-ion cell on a cycler. The current is set, and the terminal voltage and the
# can's temperature are measured. The logs are described in datasets/battery.md.
name: battery
sample_time: 30 s

states:
  T: {unit: degC, column: [LogTempMid, LogTemp001]}
  soc: {measured: false, initial: 1}                        # the state of charge; the logs begin full
outputs:
  V: {unit: V, column: Voltage, equals: ocv + resistance * I}
actions:
  I: {unit: A, column: Current, range: [-10, 5], resample: hold}   # negative discharges

parameters:
  capacity: 5                                               # Ah
  heat_capacity: {value: 70, fit: [20, 300]}                # J/K
  cooling: {value: 0.15, fit: [0.02, 1]}                    # W/K
  room: {value: 25, fit: [20, 30]}                          # degC
  resistance: {value: 0.04, fit: [0.005, 0.2]}              # ohm
learned:
  ocv: {of: [soc], min: 2, max: 4.4, increasing: [soc], unit: V}

equations:
  d(soc): I / (3600 * capacity)
  d(T): (I * (V - ocv) - cooling * (T - room)) / heat_capacity

log:
  time: Prog Time
