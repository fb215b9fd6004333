# What is fetched when the system lacks it: strop_pin(NAME VERSION LICENCE_FILE DOWNLOAD_OPTION...).
# Debian has each of these versions in a stable suite, where `toolchains/fetch.sh sources` gets it.
strop_pin(abseil 20240722.0 LICENSE
  GIT_REPOSITORY https://github.com/abseil/abseil-cpp.git
  GIT_TAG 4447c7562e3bc702ade25105912dce503f0c4010)
strop_pin(cli11 2.4.1 LICENSE
  GIT_REPOSITORY https://github.com/CLIUtils/CLI11.git
  GIT_TAG f4d0731cebb123ff0ace712c099dffbcd2c58e5a)
strop_pin(eigen 3.4.0 COPYING.MPL2
  URL https://gitlab.com/libeigen/eigen/-/archive/3.4.0/eigen-3.4.0.tar.bz2
  URL_HASH SHA256=b4c198460eba6f28d34894e3a5710998818515104d6e74e5cc331ce31e46e626)
# That of Debian 12, whose flatc then need not be compiled.
strop_pin(flatbuffers 2.0.8 LICENSE.txt
  GIT_REPOSITORY https://github.com/google/flatbuffers.git
  GIT_TAG 06c5c7ed0bd987a918cf88caafb094f22cdd1721)
strop_pin(googletest 1.16.0 LICENSE
  GIT_REPOSITORY https://github.com/google/googletest.git
  GIT_TAG 6910c9d9165801d8827d628cb72eb7ea9dd538c5)
strop_pin(highway 1.2.0 LICENSE
  GIT_REPOSITORY https://github.com/google/highway.git
  GIT_TAG 457c891775a7397bdb0376bb1031e6e027af1c48)
strop_pin(json 3.11.3 LICENSE.MIT
  URL https://github.com/nlohmann/json/archive/refs/tags/v3.11.3.tar.gz
  URL_HASH SHA256=0d8ef5af7f9794e3263480193c491549b2ba6cc74bb018906202ada498a79406)
strop_pin(libsamplerate 0.2.2 COPYING
  GIT_REPOSITORY https://github.com/libsndfile/libsamplerate.git
  GIT_TAG c96f5e3de9c4488f4e6c97f59f5245f22fda22f7)
strop_pin(libzip 1.11.3 LICENSE
  GIT_REPOSITORY https://github.com/nih-at/libzip.git
  GIT_TAG f30f5290de485348442d168cd7b2eb714d1f20f9)
strop_pin(miniaudio 0.11.22 LICENSE
  GIT_REPOSITORY https://github.com/mackron/miniaudio.git
  GIT_TAG 350784a9467a79d0fa65802132668e5afbcf3777)
strop_pin(protozero 1.8.1 LICENSE.md
  GIT_REPOSITORY https://github.com/mapbox/protozero.git
  GIT_TAG 89a55ad2962cca3adbe8383a4b6d9a8411352ef2)
strop_pin(stb 5c20573 LICENSE
  GIT_REPOSITORY https://github.com/nothings/stb.git
  GIT_TAG 5c205738c191bcb0abc65c4febfa9bd25ff35234)
strop_pin(xxhash 0.8.3 LICENSE
  GIT_REPOSITORY https://github.com/Cyan4973/xxHash.git
  GIT_TAG e626a72bc2321cd320e953a0ccf1584cad60f363)
strop_pin(zlib 1.3.1 LICENSE
  GIT_REPOSITORY https://github.com/madler/zlib.git
  GIT_TAG 51b7f2abdade71cd9bb0e7a373ef2610ec6f9daf)
