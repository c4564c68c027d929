# The Interspeech 2010 paralinguistic challenge set: 1,582 features per recording.
_target_: moodgrid.features.audio.smile.Smile
feature_set: IS10  # the name in openSMILE
channel: null  # the channel to analyse, from 0; null takes the mean of all
max_unusable: 0.1  # stop if a larger share of the recordings is unusable
