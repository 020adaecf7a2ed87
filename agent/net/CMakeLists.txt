hush_library(net USES hush_base Boost::url OpenSSL::SSL Threads::Threads)
target_compile_definitions(hush_net PUBLIC
  BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_NO_DEPRECATED BOOST_BEAST_SEPARATE_COMPILATION)
set_source_files_properties(boost_sources.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Every request runs through this library, and through little else.
target_compile_options(hush_net PRIVATE $<$<CONFIG:MinSizeRel>:-O2>)
