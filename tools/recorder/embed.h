/* Declare `name` as a string that holds the text of a file, after a newline. */
#ifndef KERNTAX_EMBED_H
#define KERNTAX_EMBED_H

#define EMBED_TEXT(name, path)                                                            \
	extern const char name[];                                                         \
	__asm__(".pushsection .rodata\n" #name ": .ascii \"\\n\"\n.incbin \"" path "\"\n" \
		".byte 0\n.popsection")

#endif
