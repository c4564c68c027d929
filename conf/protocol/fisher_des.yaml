# Our reading of Janardhan and Kumaresh (2022). That selection came first is inferred.
split_rows: false
select_before_split: true
oversample_before_split: false
sets:
  dataset.turns: all
  classifier.selection_set: train
