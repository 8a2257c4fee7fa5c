# Changes to the demo profile that make it as small as possible, on a user's own pairs.
data:
  corpora:
    voices: {reader: pairs, path: own, validation: [train0, train1]}
    synthetic_cstr: {reader: synthetic, speakers: {test: 2}, utterances: 1, seconds: 1.0, seed: 2}
    synthetic_timit: {reader: synthetic, speakers: {test: 2}, utterances: 1, seconds: 1.0, seed: 3}
  noise: {reader: synthetic, seconds: 2}
codecs: {validation_utterances: 2}
eggcodec: {validation_utterances: 1}
baselines:
  dcnn: {corpora: [voices], settings: {epochs: 1, steps_per_epoch: 5, batch_size: 8, width: 2}}
  wav2f0: {corpora: [voices], layers: [0, 1], settings: {pretrained: false, epochs: 1, steps_per_epoch: 5}}
pro: {settings: {threshold_hz: 200, trials: 2}, validation_utterances: 2, trial_counts: [3], snrs_db: [0]}
shipped:
  tracker: {epochs: 1, steps_per_epoch: 2, batch_size: 2, synthetic_count: 2}
  ablation_budget: {steps_per_epoch: 1}
  egg: {epochs: 1, steps_per_epoch: 2, batch_size: 2, synthetic_count: 2}
