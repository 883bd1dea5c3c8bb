# Builds ART's optimizing compiler (back ends: x86_64, x86, arm64) and dex2oat against Debian's libart.so.
# Included by art11.mk and art14.mk, which set HEADERS, LINK, EXTRA and the lists of enum headers.
# Sources are joined into a few units, because parsing ART's headers takes most of a file's time.

OPT ?= -O0
SYSTEM := /usr/lib/x86_64-linux-gnu/android
.DELETE_ON_ERROR:

# The macros of debian/libart.mk decide layouts, so they have to be the same here.
FLAGS := -std=gnu++17 $(OPT) -fPIC -w -DNDEBUG -fno-rtti -fno-exceptions -fno-strict-aliasing \
    -fvisibility-inlines-hidden $(addprefix -DART_ENABLE_CODEGEN_,x86 x86_64 arm64) \
    $(addprefix -DVIXL_,INCLUDE_TARGET_A32 INCLUDE_TARGET_T32 INCLUDE_TARGET_A64 INCLUDE_SIMULATOR_AARCH64 CODE_BUFFER_MMAP) \
    $(shell grep -oE -- '-D(ART_[A-Z]|IMT_|USE_|_FILE)[^ $$]*( |$$)' art/debian/libart.mk) \
    $(addprefix -Iart/,. compiler dex2oat dex2oat/include dexlayout disassembler libelffile runtime libartbase \
        libdexfile libartpalette/include cmdline libprofile sigchainlib) \
    $(HEADERS) -Idebs/usr/include -Idebs/usr/include/vixl -I. \
    $(addprefix -include ,string.h cmath limits memory optional functional algorithm)

# The sources that DIR/Android.bp lists, less tests and other processors.
listed = $(addprefix $(1)/,$(shell grep -oE '"[a-z0-9_/]+\.cc"' art/$(1)/Android.bp | tr -d '"' | sort -u | \
    grep -vE '_test|operator_out|_arm(_vixl)?\.|thumb2|riscv|_main|dexdiag|xz_utils'))

COMPILER := $(call listed,compiler)
x86_64 := $(shell printf '%s\n' $(COMPILER) | grep x86_64)
x86 := $(shell printf '%s\n' $(COMPILER) | grep x86 | grep -v x86_64)
arm64 := $(shell printf '%s\n' $(COMPILER) | grep -E 'arm64|(nodes|simplifier)_shared')
backend := $(x86) $(x86_64) $(arm64)
passes := $(filter-out $(backend),$(filter compiler/optimizing/%,$(COMPILER)))
support := $(filter-out $(backend) $(passes),$(COMPILER)) $(call listed,libelffile)
driver := $(call listed,dex2oat)
layout := $(call listed,dexlayout)

arm64.cc x86.cc x86_64.cc passes.cc support.cc driver.cc layout.cc: %.cc:
	printf '#include "%s"\n#undef __\n' $($*) >$@

compiler-enums.cc:
	python3 art/tools/generate_operator_out.py art/compiler $(addprefix art/compiler/,$(COMPILER_ENUMS)) >$@
driver-enums.cc:
	python3 art/tools/generate_operator_out.py art/dex2oat $(addprefix art/dex2oat/,$(DRIVER_ENUMS)) >$@

arm64.o driver.o: asm_defines.h
asm_defines.h:
	clang++ $(FLAGS) -Iart/tools/cpp-define-generator -S -o asm_defines.s art/tools/cpp-define-generator/asm_defines.cc
	python3 art/tools/cpp-define-generator/make_header.py asm_defines.s >$@

%.o: %.cc
	clang++ $(FLAGS) -c -o $@ $<
%.o: $(SRC)/%.cc
	clang++ $(FLAGS) -fno-access-control -c -o $@ $<

$(OUT)/lib/libvixl.so.5:
	cp -L debs/usr/lib/x86_64-linux-gnu/$(@F) $@

$(OUT)/lib/libart-compiler.so: arm64.o x86.o x86_64.o passes.o support.o compiler-enums.o compiler-glue.o $(OUT)/lib/libvixl.so.5
	clang++ -shared -Wl,-z,defs,-Bsymbolic,-soname,$(@F) -o $@ $^ '-Wl,-rpath,$$ORIGIN' $(LINK)

$(OUT)/bin/dex2oat: driver.o layout.o driver-enums.o $(EXTRA) $(OUT)/lib/libart-compiler.so $(OUT)/lib/libvixl.so.5
	clang++ -pie -o $@ $^ '-Wl,-rpath,$$ORIGIN/../lib' $(LINK) $(SYSTEM)/libcrypto.so -Wl,-rpath,$(SYSTEM)
