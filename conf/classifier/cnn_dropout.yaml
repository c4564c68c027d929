_target_: moodgrid.estimators.cnn.Cnn
dropout: true
epochs: 20
batch_size: 64
learning_rate: 0.001
_traits_:
  words: a convolutional network with dropout
  output: probability
  summarises: true
  cores: 2 # JAX keeps that many busy by itself
  scale: false # the network divides by the largest answer
