/* The state of the machine that the recording was made on. */
#ifndef KERNTAX_MACHINE_COPY_H
#define KERNTAX_MACHINE_COPY_H

/* Copy it into the recording's machine/ folder. */
void machine_save(void);
/* Copy anew what the kernel reports only once KVM is loaded, which may have been since. */
void machine_save_for_guests(void);

#endif
