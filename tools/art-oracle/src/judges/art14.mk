# The programs around trixie's libart.so (ART 14), which is unpacked in $(OUT)/root. Run by setup-judges in a
# directory that holds the unpacked sources (art/, libcore/) and packages (debs/). SRC is this directory,
# ORACLE the `src` of the ART 11 oracle and BASE that oracle's build.

ROOT := $(OUT)/root
LIBDIR := $(ROOT)/usr/lib/x86_64-linux-gnu

all: interpreter $(OUT)/bin/dex2oat
interpreter: verifier $(OUT)/bin/run $(OUT)/lib/libopenjdk.so
verifier: $(OUT)/bin/verify $(OUT)/lib/overlay.dex
.PHONY: all interpreter verifier

# Android clears the stack, and ART 14 relies on it: see repair14.cc.
HEADERS := -I$(ROOT)/usr/include/android -I$(ROOT)/usr/include/android/nativehelper -idirafter $(ROOT)/usr/include \
    -idirafter /usr/include/android -ftrivial-auto-var-init=zero \
    -enable-trivial-auto-var-init-zero-knowing-it-will-be-removed-from-clang
# Linked against this system's older C and C++ libraries, and run with trixie's.
LINK := -fuse-ld=gold -L$(LIBDIR)/android -Wl,--no-as-needed,--allow-shlib-undefined \
    -lsigchain -lart -lbacktrace -lbase -l:libcpu_features.so.0 -ldexfile_external -ldexfile_support -llog \
    -lnativebridge -lnativeloader -lziparchive \
    $(addprefix $(LIBDIR)/,liblz4.so.1 libatomic.so.1 libtinyxml2.so.11 libz.so.1)
EXTRA := repair14.o
COMPILER_ENUMS := linker/linker_patch.h optimizing/locations.h optimizing/nodes.h optimizing/optimizing_compiler_stats.h
DRIVER_ENUMS := linker/image_writer.h

include $(SRC)/compiler.mk

$(OUT)/lib/overlay.dex: $(SRC)/adapt-core14
	$< art $(BASE)/lib/core.dex $@

verify.o: $(ORACLE)/verify/main.cc $(ORACLE)/verify/art14.h
	clang++ $(FLAGS) -DVERSION=14 -fno-access-control -c -o $@ $<
$(OUT)/bin/verify: verify.o $(EXTRA)
	clang++ -pie -o $@ $^ $(LINK)

run.o: $(ORACLE)/run.cc
	clang++ $(FLAGS) -c -o $@ $<
$(OUT)/bin/run: run.o $(EXTRA)
	clang++ -pie -o $@ $^ $(LINK)

# Of the core library's native code only libopenjdk depends on the version of ART.
OJ := libcore/ojluni/src/main/native
JNI_FLAGS := -O1 -fPIC -w -DNDEBUG -D_GNU_SOURCE -D_LARGEFILE64_SOURCE -DLINUX -DU_USING_ICU_NAMESPACE=0 \
    -I/usr/include/android -I/usr/include/android/nativehelper -Ilibcore/luni/src/main/native

%.c.o: %.c
	clang $(JNI_FLAGS) -c -o $@ $<
%.cpp.o: %.cpp
	clang++ -std=gnu++17 $(JNI_FLAGS) -I$(ORACLE)/include -include prelude.h -c -o $@ $<
OpenjdkJvm.o: art/openjdkjvm/OpenjdkJvm.cc asm_defines.h
	clang++ $(FLAGS) -include math.h -c -o $@ $<

$(OUT)/lib/libopenjdk.so: OpenjdkJvm.o $(addprefix $(OJ)/,$(addsuffix .o,$(shell grep -oE '\w+\.c(pp)?"' $(OJ)/Android.bp | tr -d '"')))
	ln -sf $(BASE)/lib/libjavacore.so $(BASE)/lib/libicu_jni.so $(SYSTEM)/libnativehelper.so.0 $(OUT)/lib
	clang++ -shared -Wl,-Bsymbolic,-rpath,$(SYSTEM) -o $@ $^ $(BASE)/lib/libjavacore.so \
	    $(SYSTEM)/libnativehelper.so $(SYSTEM)/libcrypto.so -licuuc $(LINK)
