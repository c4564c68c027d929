# @package _global_
# For blocks of two questionnaire items, on which many people are alike.
tune: false
cv: {inner_folds: 3}
classifier: {max_depth: 4}
sweep:
  - features.blocks: a,b
    classifier: logistic,gnb,decision_tree,knn
