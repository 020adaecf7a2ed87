hush_library(status
  SOURCES fleet.cpp listing.cpp member.cpp
  USES hush_member_status_proto hush_session)
