# ART 11's compiler, against the installed libart.so. Run by setup-judges in a directory that holds the
# unpacked source (art/) and packages (debs/). SRC is this directory and OUT the installation.

all: $(OUT)/bin/dex2oat
.PHONY: all

HEADERS := -I/usr/include/android -I/usr/include/android/nativehelper
LINK = -fuse-ld=gold -L$(SYSTEM) -Wl,-rpath,$(SYSTEM) -Wl,--no-as-needed \
    -lsigchain -lart -lbacktrace -lbase -ldexfile_external -ldexfile_support -llog -lnativebridge \
    -lnativeloader -lziparchive -l:liblz4.so.1 -l:libatomic.so.1 -lz
COMPILER_ENUMS := driver/compiler_options.h linker/linker_patch.h optimizing/locations.h optimizing/optimizing_compiler_stats.h
DRIVER_ENUMS := dex/dex_to_dex_compiler.h driver/compiler_driver.h linker/image_writer.h

include $(SRC)/compiler.mk
