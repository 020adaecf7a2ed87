find_package(ZLIB REQUIRED)

hush_library(kube USES hush_net ZLIB::ZLIB)
