//go:build cgo

package dynlib

/*
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static sighandler_t set_no_handler(int number, sighandler_t handler) { return SIG_DFL; }

// The loader makes these entries absolute on some systems, and leaves them as offsets on others.
static void *address_in(const struct link_map *map, Elf64_Addr at) { return (void *)(at < map->l_addr ? map->l_addr + at : at); }

// The library calls signal through a slot of its own, which its table of relocations points out.
static int withhold_signal(void *handle) {
	struct link_map *map;
	if (dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0) return -1;
	const Elf64_Rela *imports = NULL;
	const Elf64_Sym *symbols = NULL;
	const char *names = NULL;
	size_t count = 0;
	for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) switch (entry->d_tag) {
		case DT_JMPREL: imports = address_in(map, entry->d_un.d_ptr); break;
		case DT_SYMTAB: symbols = address_in(map, entry->d_un.d_ptr); break;
		case DT_STRTAB: names = address_in(map, entry->d_un.d_ptr); break;
		case DT_PLTRELSZ: count = entry->d_un.d_val / sizeof *imports; break;
		}
	for (size_t i = 0; i < count; i++) {
		if (strcmp(names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name, "signal") != 0) continue;
		Elf64_Addr slot = map->l_addr + imports[i].r_offset, page = getpagesize();
		if (mprotect((void *)(slot - slot % page), page, PROT_READ | PROT_WRITE) != 0) return -1;
		*(void **)slot = set_no_handler;
	}
	return 0;
}
*/
import "C"

import "fmt"

// WithholdSignals makes the library's calls of C's signal do nothing, and leaves every other library's alone.
// Putting Go's handlers back after a call would not do: a signal during the call would still end the process.
func (l *Library) WithholdSignals() error {
	if status, err := C.withhold_signal(l.handle); status != 0 {
		return fmt.Errorf("keeping %s from taking over signals: %w", l.path, err)
	}
	return nil
}
