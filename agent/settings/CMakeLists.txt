hush_library(settings USES hush_model hush_net)
