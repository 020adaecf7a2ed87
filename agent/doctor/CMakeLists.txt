hush_library(doctor
  SOURCES agent_checks.cpp check.cpp gather.cpp installation_checks.cpp pods.cpp preflight.cpp quota.cpp
          webhook.cpp
  USES hush_churn hush_inject hush_status)
