hush_library(peers
  SOURCES advert.cpp frames.cpp link.cpp links.cpp receiver.cpp
  USES hush_mirror hush_peer_proto)
