# Each stage runs once for each profile in params.yaml's `run`. All but the first and the last are papermill running
# one notebook. The first writes a digest of each one's code and inputs. docs/reproducing.md explains the rest.
vars:
  # An editable install would import the original even in a copy of the project, such as a queued experiment's.
  - python: env PYTHONPATH=lib python
  # Unless told to keep its memory, glibc unmaps each large array when it is freed, and a training step takes 40% longer.
  - papermill: >-
      env PYTHONPATH=lib MALLOC_MMAP_THRESHOLD_=1000000000 MALLOC_TRIM_THRESHOLD_=1000000000
      papermill --log-output --no-progress-bar
  # Runs the rest of the line, unless the profile takes its checkpoints from another one's results.
  - train_or_copy: env PYTHONPATH=lib python scripts/train_or_copy.py

metrics:
  - results/sample/metrics.json

stages:
  extract_cells:
    foreach: ${run}
    do:
      cmd: ${python} scripts/write_digests.py ${item}
      always_changed: true  # it alone can see a change to an input whose path is a parameter
      outs:
        - work/${item}/digests

  prepare:
    foreach: ${run}
    do:
      cmd:
        - mkdir -p work/${item}/notebooks
        - ${papermill} notebooks/01_data.ipynb work/${item}/notebooks/01_data.ipynb -p profile_name ${item}
      deps:
        - work/${item}/digests/prepare.txt
      params:
        - profiles.${item}.data
      outs:
        - work/${item}/data
        - work/${item}/notebooks/01_data.ipynb

  train_codecs:
    foreach: ${run}
    do:
      cmd:
        - mkdir -p work/${item}/notebooks
        - ${train_or_copy} train_codecs ${item} ${papermill} notebooks/02_train_eggcodec.ipynb work/${item}/notebooks/02_train_eggcodec.ipynb -p profile_name ${item}
      deps:
        - work/${item}/digests/train_codecs.txt
        - work/${item}/data
      params:
        - profiles.${item}.codecs
      outs:
        - work/${item}/results/codecs
        - work/${item}/notebooks/02_train_eggcodec.ipynb
      plots:
        - work/${item}/results/curves/codecs.csv:
            {template: curves, x: step, y: gpe, y_label: Validation GPE, title: '${item}: EGGCodec'}

  train_wav2f0:
    foreach: ${run}
    do:
      cmd:
        - mkdir -p work/${item}/notebooks
        - ${train_or_copy} train_wav2f0 ${item} ${papermill} notebooks/03_train_wav2f0.ipynb work/${item}/notebooks/03_train_wav2f0.ipynb -p profile_name ${item}
      deps:
        - work/${item}/digests/train_wav2f0.txt
        - work/${item}/data
      params:
        - profiles.${item}.baselines.wav2f0
      outs:
        - work/${item}/results/baselines/wav2f0.safetensors
        - work/${item}/notebooks/03_train_wav2f0.ipynb
      plots:
        - work/${item}/results/curves/wav2f0.csv:
            {template: curves, x: step, y: rpa, y_label: Validation RPA, title: '${item}: Wav2F0'}

  score_eggcodec:
    foreach: ${run}
    do:
      cmd:
        - mkdir -p work/${item}/notebooks
        - ${papermill} notebooks/04_eggcodec_ablations.ipynb work/${item}/notebooks/04_eggcodec_ablations.ipynb -p profile_name ${item}
      deps:
        - work/${item}/digests/score_eggcodec.txt
        - work/${item}/data
        - work/${item}/results/codecs
        - work/${item}/results/baselines/wav2f0.safetensors
      params:
        - profiles.${item}.eggcodec.validation
        - profiles.${item}.eggcodec.validation_utterances
        - profiles.${item}.eggcodec.pitch_corpus
        - profiles.${item}.eggcodec.utterances
        - profiles.${item}.eggcodec.egg_corpora
        - profiles.${item}.eggcodec.crepe
        - search.eggcodec
      outs:
        - work/${item}/results/eggcodec
        - work/${item}/notebooks/04_eggcodec_ablations.ipynb

  draw_eggcodec:
    foreach: ${run}
    do:
      cmd:
        - mkdir -p work/${item}/notebooks
        - ${papermill} notebooks/06_eggcodec_figures.ipynb work/${item}/notebooks/06_eggcodec_figures.ipynb -p profile_name ${item}
        - jupyter nbconvert --to html work/${item}/notebooks/06_eggcodec_figures.ipynb
      deps:
        - work/${item}/digests/draw_eggcodec.txt
        - work/${item}/data
        - work/${item}/results/codecs
        - work/${item}/results/eggcodec
        - work/${item}/results/curves/codecs.csv
      params:
        - profiles.${item}.label
        - profiles.${item}.codecs
        - profiles.${item}.baselines.wav2f0.settings
        - profiles.${item}.eggcodec.pitch_corpus
        - profiles.${item}.eggcodec.examples
      outs:
        - work/${item}/figures/eggcodec
        - work/${item}/notebooks/06_eggcodec_figures.ipynb
        - work/${item}/notebooks/06_eggcodec_figures.html

  prepare_noise:
    foreach: ${run}
    do:
      cmd:
        - mkdir -p work/${item}/notebooks
        - ${papermill} notebooks/01b_noises.ipynb work/${item}/notebooks/01b_noises.ipynb -p profile_name ${item}
      deps:
        - work/${item}/digests/prepare_noise.txt
      params:
        - profiles.${item}.data
      outs:
        - work/${item}/noise
        - work/${item}/notebooks/01b_noises.ipynb

  train_dcnn:
    foreach: ${run}
    do:
      cmd:
        - mkdir -p work/${item}/notebooks
        - ${train_or_copy} train_dcnn ${item} ${papermill} notebooks/03b_train_dcnn.ipynb work/${item}/notebooks/03b_train_dcnn.ipynb -p profile_name ${item}
      deps:
        - work/${item}/digests/train_dcnn.txt
        - work/${item}/data
        - work/${item}/noise
      params:
        - profiles.${item}.baselines.dcnn
      outs:
        - work/${item}/results/baselines/dcnn.safetensors
        - work/${item}/notebooks/03b_train_dcnn.ipynb
      plots:
        - work/${item}/results/curves/dcnn.csv:
            {template: curves, x: step, y: error, y_label: Validation frames in the wrong region, title: '${item}: DCNN'}

  score_pro:
    foreach: ${run}
    do:
      cmd:
        - mkdir -p work/${item}/notebooks
        - ${papermill} notebooks/05_pro_experiments.ipynb work/${item}/notebooks/05_pro_experiments.ipynb -p profile_name ${item}
      deps:
        - work/${item}/digests/score_pro.txt
        - work/${item}/data
        - work/${item}/noise
        - work/${item}/results/baselines/dcnn.safetensors
      params:
        - profiles.${item}.pro.settings
        - profiles.${item}.pro.validation
        - profiles.${item}.pro.validation_utterances
        - profiles.${item}.pro.trial_counts
        - search.pro
        - profiles.${item}.pro.corpora
        - profiles.${item}.pro.utterances
        - profiles.${item}.pro.snrs_db
        - profiles.${item}.pro.trackers
      outs:
        - work/${item}/results/pro
        - work/${item}/notebooks/05_pro_experiments.ipynb

  draw_pro:
    foreach: ${run}
    do:
      cmd:
        - mkdir -p work/${item}/notebooks
        - ${papermill} notebooks/07_pro_figures.ipynb work/${item}/notebooks/07_pro_figures.ipynb -p profile_name ${item}
        - jupyter nbconvert --to html work/${item}/notebooks/07_pro_figures.ipynb
      deps:
        - work/${item}/digests/draw_pro.txt
        - work/${item}/results/pro
      params:
        - profiles.${item}.label
        - profiles.${item}.pro.corpora
      outs:
        - work/${item}/figures/pro
        - work/${item}/notebooks/07_pro_figures.ipynb
        - work/${item}/notebooks/07_pro_figures.html

  train_round_1:
    foreach: ${run}
    do:
      cmd:
        - mkdir -p work/${item}/notebooks
        - ${train_or_copy} train_round_1 ${item} ${papermill} notebooks/08_train_shipped.ipynb work/${item}/notebooks/08_round_1.ipynb -p profile_name ${item} -p round_number 1
      deps:
        - work/${item}/digests/train_round_1.txt
        - work/${item}/data
        - work/${item}/noise
      params:
        - profiles.${item}.shipped
      outs:
        - work/${item}/results/rounds/1
        - work/${item}/notebooks/08_round_1.ipynb

  train_round_2:
    foreach: ${run}
    do:
      cmd:
        - mkdir -p work/${item}/notebooks
        - ${train_or_copy} train_round_2 ${item} ${papermill} notebooks/08_train_shipped.ipynb work/${item}/notebooks/08_round_2.ipynb -p profile_name ${item} -p round_number 2
      deps:
        - work/${item}/digests/train_round_2.txt
        - work/${item}/data
        - work/${item}/noise
        - work/${item}/results/rounds/1
      params:
        - profiles.${item}.shipped
      outs:
        - work/${item}/results/rounds/2
        - work/${item}/notebooks/08_round_2.ipynb

  train_shipped:
    foreach: ${run}
    do:
      cmd:
        - mkdir -p work/${item}/notebooks
        - ${train_or_copy} train_shipped ${item} ${papermill} notebooks/08_train_shipped.ipynb work/${item}/notebooks/08_train_shipped.ipynb -p profile_name ${item} -p round_number 3
      deps:
        - work/${item}/digests/train_shipped.txt
        - work/${item}/data
        - work/${item}/noise
        - work/${item}/results/rounds/2
      params:
        - profiles.${item}.shipped
      outs:
        - work/${item}/results/shipped
        - work/${item}/notebooks/08_train_shipped.ipynb
      plots:
        - work/${item}/results/curves/tracker.csv:
            {template: curves, x: step, y: f1, y_label: Validation F1, title: '${item}: our tracker'}
        - work/${item}/results/curves/egg.csv:
            {template: curves, x: step, y: ppmcc, y_label: Validation PPMCC, title: '${item}: our EGG network'}

  score_beyond:
    foreach: ${run}
    do:
      cmd:
        - mkdir -p work/${item}/notebooks
        - ${papermill} notebooks/09_score_peers.ipynb work/${item}/notebooks/09_score_peers.ipynb -p profile_name ${item}
      deps:
        - work/${item}/digests/score_beyond.txt
        - work/${item}/data
        - work/${item}/noise
        - work/${item}/results/shipped
      params:
        - profiles.${item}.beyond
        - search.beyond
        - profiles.${item}.eggcodec.egg_corpora
        - profiles.${item}.pro.corpora
        - profiles.${item}.pro.snrs_db
        - profiles.${item}.pro.utterances
      outs:
        - work/${item}/results/beyond
        - work/${item}/notebooks/09_score_peers.ipynb

  draw_beyond:
    foreach: ${run}
    do:
      cmd:
        - mkdir -p work/${item}/notebooks
        - ${papermill} notebooks/10_beyond_the_papers.ipynb work/${item}/notebooks/10_beyond_the_papers.ipynb -p profile_name ${item}
        - jupyter nbconvert --to html work/${item}/notebooks/10_beyond_the_papers.ipynb
      deps:
        - work/${item}/digests/draw_beyond.txt
        - work/${item}/results/eggcodec
        - work/${item}/results/pro
        - work/${item}/results/beyond
        - work/${item}/results/curves/tracker.csv
        - work/${item}/results/curves/egg.csv
      params:
        - profiles.${item}.label
        - profiles.${item}.pro.corpora
      outs:
        - work/${item}/figures/ours
        - work/${item}/notebooks/10_beyond_the_papers.ipynb
        - work/${item}/notebooks/10_beyond_the_papers.html
      metrics:
        - work/${item}/results/metrics.json

  publish:
    foreach: ${run}
    do:
      cmd: ${python} scripts/publish_results.py ${item}
      deps:
        - work/${item}/results
        - work/${item}/figures
      outs:
        - results/${item}: {cache: false, persist: true}
        - figures/${item}: {cache: false, persist: true}
