// Prints the attributes that each kind of launch sends to the driver.
#include "../calls.c"

static void show(const char *name, gc_shape shape) {
	CUlaunchAttribute attributes[GC_MAX_ATTRIBUTES];
	printf("%s:", name);
	for (unsigned i = 0, n = gc_attributes(&shape, attributes); i < n; i++) printf(" %d", attributes[i].id);
	printf("\n");
}

int main(void) {
	show("plain", (gc_shape){.grid = {4, 1, 1}, .block = {32, 1, 1}, .sharedBytes = 64});
	show("cluster", (gc_shape){.cluster = {2, 1, 1}});
	show("cooperative", (gc_shape){.cooperative = 1});
	show("all", (gc_shape){.cluster = {2, 1, 1}, .priority = -1, .cooperative = 1, .programmatic = 1});
}
