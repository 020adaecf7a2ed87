hush_library(model USES hush_base)
if(NOT HUSH_SANITIZE)
  set_target_properties(hush_model PROPERTIES UNITY_BUILD OFF)  # a mutant replaces one file's object
endif()
