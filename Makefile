# `make` builds build/tfledger. The README describes the other targets.

VERSION := 0.1.0

# A flavour is one way to compile the tree, with a folder of its own under build/.
FLAVOUR ?= release
OUT := build/$(FLAVOUR)

FLAGS_release := -O2 -g
FLAGS_asan := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wvla -Wstrict-prototypes \
	-Wmissing-prototypes $(if $(filter true,$(CI)),-Werror)

LIBRARIES := libmicrohttpd libcurl openssl expat hiredis jansson uuid libzstd inih
# Expanded on first use, so that `make run` can install the libraries before they are looked up.
LIBRARY_CFLAGS = $(eval LIBRARY_CFLAGS := \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES))))$(LIBRARY_CFLAGS)
LIBRARY_LIBS = $(shell pkg-config --libs $(LIBRARIES))

SOURCE_FLAGS = -std=gnu17 -I. -D_GNU_SOURCE -DTFLEDGER_VERSION='"$(VERSION)"' $(LIBRARY_CFLAGS)
COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) -pthread $(FLAGS_$(FLAVOUR)) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) -pthread $(FLAGS_$(FLAVOUR)) $(CFLAGS) $(LDFLAGS)

SOURCES := $(sort $(shell find $(wildcard base lockd backend migrate cli) -name '*.c'))
SUPPORT_SOURCES := $(wildcard tests/support/*.c)
UNIT_SOURCES := $(sort $(shell find tests -name '*_test.c'))
objects = $(patsubst %.c,$(OUT)/%.o,$(1))

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:

all: build/tfledger

build/tfledger: build/release/tfledger
	install -m 755 $< $@

$(OUT)/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(COMPILE) -MMD -MP -c $< -o $@

$(OUT)/libtfledger.a: $(call objects,$(filter-out cli/main.c,$(SOURCES)))
$(OUT)/libsupport.a: $(call objects,$(SUPPORT_SOURCES))
$(OUT)/%.a:
	@rm -f $@
	@$(AR) qcs $@ $^

$(OUT)/tfledger: $(OUT)/cli/main.o $(OUT)/libtfledger.a
	@echo "  LD  $@"
	@$(LINK) $^ $(LIBRARY_LIBS) -o $@

$(OUT)/tests/%_test: $(OUT)/tests/%_test.o $(OUT)/libsupport.a $(OUT)/libtfledger.a
	@echo "  LD  $@"
	@$(LINK) $^ $(LIBRARY_LIBS) -lcmocka -o $@

clean:
	rm -rf build

-include $(patsubst %.c,$(OUT)/%.d,$(SOURCES) $(SUPPORT_SOURCES) $(UNIT_SOURCES))
