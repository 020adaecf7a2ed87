hush_library(net
  SOURCES address.cpp boost_sources.cpp certificates.cpp connect.cpp expiry.cpp http.cpp http_client.cpp http_server.cpp
          listener.cpp message_reader.cpp stream.cpp task.cpp tls.cpp
  USES hush_os Boost::url OpenSSL::SSL Threads::Threads)
target_compile_definitions(hush_net PUBLIC
  BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_NO_DEPRECATED BOOST_BEAST_SEPARATE_COMPILATION)
# Every request runs through this library, and through little else.
target_compile_options(hush_net PRIVATE $<$<CONFIG:MinSizeRel>:-O2>)
