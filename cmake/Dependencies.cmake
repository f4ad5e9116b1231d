# Finds what weft links against, apart from the libraries of Formats.cmake.
find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

find_library(WEFT_cbor cbor REQUIRED)
find_path(WEFT_CBOR_INCLUDE cbor.h REQUIRED)
add_library(weft::cbor INTERFACE IMPORTED)
target_include_directories(weft::cbor INTERFACE ${WEFT_CBOR_INCLUDE})
target_link_libraries(weft::cbor INTERFACE ${WEFT_cbor})
