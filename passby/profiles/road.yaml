# Ordinary microphones beside a road.
name: road
rate_hz: 8000
scans:
  band_hz: [25, 3600]
  window_s: 1.024
  hop_s: 0.768
  features: [contour, tonality, flux, trend, pitch, lines]
  gate_features: [tonality, flux, pitch, shape, texture]
  fundamental_hz: [12, 120]
  last_harmonic: 12
  harmonics_below_hz: 1000
  median_scans: 1
  contour_from_hz: 220
  contour_bands: 24
passes:
  band_hz: [100, 1500]
  tick_s: 0.256
  median_s: 1.8
  smooth_s: 0.75
  floor_s: 60
  rise_db: [6, 11]
  split_db: 8
  lead_s: 0.75
  hold_s: 0.5
  before_s: 10
  after_s: 10
  max_s: 60
  clip_s: 12
svm:
  costs: [0.5, 1.5]
  gammas: [1, 1.5]
  steadying: 2
  max_scans: 2000
fusion:
  combiner: sum-steady
  accumulator: mean
  training_range_db: 8
  level_weighting: 0.7
  early_share: 0.2
  gate: true
  typer: true
  rehearse: true
