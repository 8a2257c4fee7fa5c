# The profiles that `dvc repro` runs. docs/reproducing.md explains every section.
run: [demo]

# These three describe the machine, and a change to them reruns nothing.
workers: null  # concurrent processes, each with about 1.5 GB; null is one per core
launcher: ""  # the prefix of the command that trains the codecs, e.g. torchrun --nproc-per-node 4 --no-python
mirror: null  # replaces the scheme and host of every download, e.g. https://example.org/eggpro

# Each variant differs from Optimal, whose settings are a profile's codecs.settings, only as stated.
table_one: &table_one
  Optimal: {}
  Cos: {time_loss: cosine}
  L1/L2: {time_loss: l1l2}
  w/o Time: {time_loss: none}
  w/o Freq: {mel_loss: false}
  5dB NDA: {snr_db: 5}
  w/o NDA: {snr_db: null}
  7dB NDA: {snr_db: 7}
  w/o GAN: {gan: false}
  Unfiltered: {highpass: false}

# Two more runs of Optimal show the variation between seeds.
table_one_and_seeds: &table_one_and_seeds
  <<: *table_one
  Seed 1: {seed: 1}
  Seed 2: {seed: 2}

# Each ablation differs from a short training run of our tracker, from random weights, only as stated.
ablations: &ablations
  Brief training: {}
  Another seed: {seed: 1}
  No rooms: {room_probability: 0}
  No LSTM: {network: {recurrent_width: 0}}
  No fine pitch loss: {fine_pitch_weight: 0}

# The trackers that PRO is also applied to, with the settings that `sample` selects on validation speakers in notebook 09.
tracker_options: &tracker_options
  Praat: {fmin: 75, voicing: 0.55}
  pYIN: {frame: 680}
  SwiftF0: {}
  eggpro: {fmin: 50, fmax: 1100}

# The values that the scoring stages try on validation speakers. Each grid has every combination of its lists.
search:
  eggcodec:
    DIO: {allowed_range: [0.05]}  # the value that `sample` selects from the grid under `beyond`
    pYIN: &pyin {frame: [680, 1024]}
  pro:  # a setting that a profile's pro.settings gives is not searched
    clean_voicing:
      voicing_range_db: [6, 10, 15, 20, 25, 30, 40]
      voicing_crossings: &crossings [1000, 1500, 2000, 3000, 4500, 7000, 16000]
    noisy_voicing: {voicing_floor_fraction: [0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5], voicing_crossings: *crossings}
    swipe: {swipe_prime: [false, true], swipe_threshold: [0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4]}
    hht_amp:
      hht_frame_s: &hht_frames [0.024, 0.032, 0.045, 0.06, 0.09, 0.12]
      hht_peak_share: [null]  # the paper's rule
    hht_amp_thresholded: {hht_frame_s: *hht_frames, hht_peak_share: [0.1, 0.3, 0.5, 0.8, 1.0]}
    dcnn: {weight: [0.1, 0.3, 1, 3, 10, 30, 100], alpha: [0.01, 0.03, 0.1, 0.5, 2]}
  beyond:
    Praat: &praat {fmin: [50, 60, 75], voicing: [0.25, 0.35, 0.45, 0.55, 0.65]}
    Praat cc: *praat
    DIO: {allowed_range: [0.02, 0.05, 0.1, 0.2, 0.4]}
    REAPER: {unvoiced_cost: [0.5, 0.7, 0.9, 1.2, 1.6]}
    pYIN: *pyin

profiles:
  demo:
    label: synthetic voices and noises
    data:
      corpora:
        voices: {reader: synthetic, speakers: {train: 16, validation: 4}, utterances: 2, seconds: 2.0, seed: 1}
        synthetic_cstr: {reader: synthetic, speakers: {test: 2}, utterances: 1, seconds: 2.0, seed: 2}
        synthetic_timit: {reader: synthetic, speakers: {test: 2}, utterances: 1, seconds: 2.0, seed: 3}
      noise: {reader: synthetic, seconds: 4}
      training_room_count: 4
    codecs:
      corpora: [voices]
      validation_utterances: 2
      settings:
        network: {widths: [4, 16, 32], ratios: [8, 4], latent: 16, stages: 2, codes: 32}
        epochs: 2
        steps_per_epoch: 25
        batch_size: 4
        clip_s: 0.2
        muon: true
        learning_rate: 0.01
        discriminator_interval: 5
        padded_mel: false
        discriminator_width: 4
        discriminator_batch_size: 1
      variants: *table_one_and_seeds
    baselines:
      dcnn: {corpora: [voices], settings: {epochs: 2, steps_per_epoch: 40, batch_size: 32, width: 4}}
      wav2f0: {corpora: [voices], layers: [1], settings: {pretrained: false, epochs: 2, steps_per_epoch: 120}}
    eggcodec:
      validation: [voices]
      validation_utterances: 2
      pitch_corpus: synthetic_cstr
      utterances: null
      egg_corpora: [synthetic_cstr, synthetic_timit]
      crepe: tiny
      examples:
        test: {corpus: synthetic_cstr, id: test0_0, start_s: 0}
        drift: {corpus: synthetic_cstr, id: test1_0, start_s: 0}
    pro:
      settings: {threshold_hz: 200, trials: 4}
      validation: [voices]
      validation_utterances: 4
      trial_counts: [2, 8]
      corpora: [synthetic_cstr, synthetic_timit]
      utterances: null
      snrs_db: [-15, -10, -5, 0, 5]
      trackers: {utterances: 1, snrs_db: [0], options: *tracker_options}
      scheduler: null
    shipped:
      corpora: [voices]
      validation: [voices]
      tracker: {epochs: 1, steps_per_epoch: 14, batch_size: 2, synthetic_count: 4}
      egg: {epochs: 1, steps_per_epoch: 17, batch_size: 4, synthetic_count: 4}
      rounds: [{}, {}, {}]
      ablation_budget: {steps_per_epoch: 8}
      ablations: {Brief training: {}, No noise: {noisy_share: 0}}
    beyond:
      validation: {voices: 2}
      corpora: [synthetic_cstr]
      singing: []
      creak: []
      slow:
        Praat cc: &no_grid {tuning: 1, noisy: 0}
        DIO: *no_grid
        REAPER: *no_grid
        FCPE: &clean_only {tuning: 1, conditions: 0, clean: 1, telephone: 0, noisy: 0}
        PESTO: *clean_only
        Harvest: *clean_only
        pYIN: *clean_only
        CREPE: *clean_only

  sample: &sample
    label: real recordings (sample profile)
    data:
      root: null  # a directory with a local copy; with null, the files in sources/ are downloaded
      corpora:
        fda: &public {reader: public}
        timit: *public
        arctic: *public
        ptdb: *public
        svd: *public
        stem: *public
        librispeech: *public
        svd_phrases: *public
        svd_patients: *public
        children: *public
        learners: *public
        aishell: *public
        keele: *public
        sung: *public
        creak: *public
      noise: *public
    codecs:
      corpora: [svd, stem]
      exclude_pattern: _iau$  # unsegmented takes, which repeat the vowels
      validation_utterances: 24
      pseudo_labelled: {librispeech: 290, svd_phrases: 300, learners: 110}  # utterances whose EGG is predicted
      teacher: lib/eggpro/weights/egg.onnx
      settings: &small_codec
        network: {widths: [4, 16, 48], ratios: [8, 4], latent: 24, stages: 2, codes: 128}
        epochs: 5
        steps_per_epoch: 850
        batch_size: 8
        clip_s: 0.4
        muon: true
        learning_rate: 0.003
        pseudo_labelled_fraction: 0.8
        augment: true
        drift_db: [-5, 15]
        padded_mel: false
        discriminator_width: 4
        discriminator_batch_size: 1
      variants:
        <<: *table_one_and_seeds
        Recorded pairs: {pseudo_labelled_fraction: 0}  # the control
        Open data: {include_corpora: [svd], snr_db: [3, 45], gan: false, steps_per_epoch: 2600}  # the packaged codec
    baselines:
      dcnn: {corpora: [librispeech, svd_phrases, svd, stem], settings: {}}
      wav2f0: {corpora: [librispeech, svd_phrases, learners, stem], layers: [0], settings: {pretrained: true}}
    eggcodec:
      validation: [svd, stem]
      validation_utterances: 16
      pitch_corpus: fda
      utterances: null
      egg_corpora: [arctic, fda, ptdb]
      crepe: full
      examples:
        test: {corpus: fda, id: rl050, start_s: 1.42}
        drift: {corpus: ptdb, id: F01_sa1, start_s: 4.4}
    pro: &sample_pro
      settings: {threshold_hz: 200, trials: 20}
      validation: [librispeech, svd_phrases, stem]
      validation_utterances: 90
      trial_counts: [10, 100]
      corpora: [fda, timit]
      utterances: null
      snrs_db: [-15, -10, -5, 0, 5]
      trackers: {utterances: 12, snrs_db: [0, -10], options: *tracker_options}  # utterances of each corpus
      scheduler: null
    shipped:
      corpora: [librispeech, svd_phrases, svd, svd_patients, children, learners]  # openly licensed only
      validation: [librispeech, svd_phrases, svd, stem]
      tracker: &tracker {epochs: 2, steps_per_epoch: 3500, synthetic_count: 700, sustained_vowel_count: 600}
      egg: &egg {epochs: 4, steps_per_epoch: 2500, synthetic_count: 500}
      rounds: &rounds
        - {tracker: {epochs: 1, steps_per_epoch: 3000}, egg: {epochs: 2}}
        - {}
        - tracker:  # more of the clips on which round 2 is weakest: noisy, far from the microphone, or short
            epochs: 6
            steps_per_epoch: 1500
            learning_rate: 0.0012
            noisy_share: 0.72
            synthetic_fraction: 0.2
            short_share: 0.16
            augmentation: {room: {near_field_probability: 0.25}}
          egg: {epochs: 5, steps_per_epoch: 1500, learning_rate: 0.002}
      ablation_budget: &ablation_budget {epochs: 1, steps_per_epoch: 1000, synthetic_count: 100, sustained_vowel_count: 100}
      ablations: *ablations
    beyond:
      validation: {stem: 17, svd_phrases: 63, librispeech: 37, svd: 23, children: 32, learners: 20}  # utterances
      corpora: [fda, keele]  # for the eight conditions
      singing: [sung]
      creak: [creak]
      slow: &slow  # the maximum utterance count of a slow tracker in each part; unlimited if omitted
        Praat cc: {noisy: 10}
        DIO: {noisy: 10}
        REAPER: {noisy: 10}
        FCPE: {noisy: 10}
        PESTO: {noisy: 10}
        Harvest: {conditions: 10, telephone: 20, noisy: 0}
        pYIN: {conditions: 10, telephone: 20, noisy: 0}
        CREPE: {tuning: 16, conditions: 2, clean: 10, telephone: 0, singing: 10, noisy: 0}

  # The figures and tables of `sample` again, from its committed checkpoints
  pretrained:
    <<: *sample
    label: real recordings (pretrained profile)
    checkpoints: results/sample
    data:
      root: null
      splits: [validation, test]
      corpora:
        fda: *public
        timit: *public
        arctic: *public
        ptdb: *public
        svd: *public
        stem: *public
        librispeech: *public
        svd_phrases: *public
        children: *public
        learners: *public
        keele: *public
        sung: *public
        creak: *public
      noise: *public

  paper:
    label: real recordings (paper profile)
    needs_gpu: true
    data:
      corpora:  # to use a copy that you have, add its path
        ptdb: &ptdb
          reader: ptdb
          url: https://www2.spsc.tugraz.at/databases/PTDB-TUG/SPEECH_DATA_ZIPPED.zip
          checksum: md5:e590798aa0befaf7b458d3c38cda4030
          validation: [F10, M10]
        fda: &fda
          reader: fda
          url: https://www.cstr.ed.ac.uk/research/projects/fda/fda_eval.tar.gz
          checksum: sha256:7f619d673c6ac09e698da9c57df76ad28f48638697fbfaf81db9759c6bd8b512
        timit: &timit
          reader: timit
          url: https://raw.githubusercontent.com/nltk/nltk_data/5f09e470fe339e1a119dd174ca284129a3c7a5bb/packages/corpora/timit.zip
          checksum: sha256:666c6650fb054001e2e1d9aa9b1889fc46629a0081ced7049686c2a598326668
      noise: *public
    codecs:
      corpora: [ptdb]
      validation_utterances: 60
      settings: {epochs: 20, batch_size: 14, clip_s: 3.0, learning_rate: 0.001}  # and the full-size network
      variants: *table_one_and_seeds
    baselines:
      dcnn: {corpora: [ptdb], settings: {epochs: 20, steps_per_epoch: 1000, width: 32}}
      wav2f0: {corpora: [ptdb], layers: [0, 1, 3], settings: {pretrained: true, epochs: 20, steps_per_epoch: 1000}}
    eggcodec: &paper_eggcodec
      validation: [ptdb]
      validation_utterances: 40
      pitch_corpus: fda
      utterances: null
      egg_corpora: [fda]
      crepe: full
      examples:
        test: {corpus: fda, id: rl050, start_s: 1.42}
        drift: {corpus: ptdb, id: F01_sa1, start_s: 1.53}  # after its silence is trimmed
    pro:
      <<: *sample_pro
      settings: {threshold_hz: 200, trials: 100}
      validation: [ptdb]
      validation_utterances: 180
      trial_counts: [10, 20, 50]
    shipped: &paper_shipped
      corpora: [ptdb]
      validation: [ptdb]
      tracker: *tracker
      egg: *egg
      rounds: *rounds
      ablation_budget: *ablation_budget
      ablations: *ablations
    beyond: &paper_beyond
      validation: {ptdb: 64}
      corpora: [fda]
      singing: []
      creak: []
      slow: {Harvest: {noisy: 20}, pYIN: {noisy: 20}, CREPE: {noisy: 10}}

  # The downloads of `paper`, with networks and runs of the size of `sample`'s
  paper_cpu:
    label: real recordings (paper_cpu profile)
    data:
      corpora:
        ptdb: {<<: *ptdb, utterances: 12}  # of each speaker's 236
        fda: *fda
        timit: *timit
      noise: *public
    codecs:
      corpora: [ptdb]
      validation_utterances: 24
      # PTDB-TUG's pairs are continuous speech, and have their own drift.
      settings: {<<: *small_codec, pseudo_labelled_fraction: 0, drift_db: null}
      variants: *table_one_and_seeds
    baselines:
      dcnn: {corpora: [ptdb], settings: {}}
      wav2f0: {corpora: [ptdb], layers: [0, 1, 3], settings: {pretrained: true}}
    eggcodec: {<<: *paper_eggcodec, validation_utterances: 16}
    pro: {<<: *sample_pro, validation: [ptdb], validation_utterances: 24}
    shipped: *paper_shipped
    beyond: {<<: *paper_beyond, validation: {ptdb: 24}, slow: *slow}
