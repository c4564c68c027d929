design: leave_one_out
inner_folds: 5
inner_rows: null # the most rows of one person that the inner folds use
validation: 0 # the share of training people set aside to report validation accuracy
level: true # with under five people a test fold, train each fold on the same class counts
strata: all # or class, which leaves a score and sex out of the stratification
by_sex: false # a model per sex
by_interaction: false # a model per value of dataset.interaction
train_share: 1 # the share of the training people to use; sweep it for a learning curve
