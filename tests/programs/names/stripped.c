/*
 * Two functions that stripping leaves without names, each just after one that keeps its name.
 * With GO_MAGIC, it has their names in the form of one of Go's tables.
 */
#define STEPS 30000000
#define SPIN(steps) for (volatile long i = 0; i < (steps); i++)

void with_size(void)
{
}

static __attribute__((noinline)) void light(void)
{
	SPIN(STEPS);
}

asm(".text; .globl without_size; without_size: ret");

static __attribute__((noinline)) void heavy(void)
{
	SPIN(3 * STEPS);
}

int main(void)
{
	light();
	heavy();
	return 0;
}

#ifdef GO_MAGIC
asm(".pushsection .gopclntab, \"aw\"; table:");
#if GO_MAGIC == 0xfffffffb
#define FIELD ".quad "
asm(".long 0xfffffffb; .byte 0, 0, 1, 8; .quad 2\n"
    ".set records, table; .set names, table; .set base, 0");
#elif GO_MAGIC == 0xfffffffa
#define FIELD ".quad "
asm(".long 0xfffffffa; .byte 0, 0, 1, 8; .quad 2, 0, names - table, 0, 0, 0, records - table\n"
    "names: .asciz \"unused\"; .balign 8; records: .set base, 0");
#else
#define FIELD ".long "
asm(".long 0xfffffff1; .byte 0, 0, 1, 8; .quad 2, 0, 0, names - table, 0, 0, 0, records - table\n"
    "names: .asciz \"unused\"; .balign 8; records: .set base, light\n"
    ".pushsection .go.module, \"aw\"; .quad table; .fill 21, 8; .quad light; .popsection");
#endif
asm(FIELD "light - base, 1f - records, heavy - base, 2f - records, main - base\n"
	  "1: " FIELD "light - base; .long 3f - names\n"
	  "2: " FIELD "heavy - base; .long 4f - names\n"
	  "3: .asciz \"light\"; 4: .asciz \"heavy\"; .popsection");
#endif
