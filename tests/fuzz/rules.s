# The fuzzer of the unwinder starts from this: most kinds of rule, in both sections.
	.cfi_sections .eh_frame, .debug_frame
	.text
plain:	.cfi_startproc
	.cfi_personality 0x1b, plain
	.cfi_lsda 0x1b, plain
	.skip 3
	.cfi_def_cfa_offset 16
	.cfi_offset 6, -16
	.cfi_remember_state
	.skip 3
	.cfi_def_cfa_register 6
	.cfi_register 3, 1
	.cfi_val_offset 2, -8
	.skip 70
	.cfi_restore_state
	.cfi_restore 6
	.cfi_undefined 0
	.skip 3
	.cfi_endproc
signal:	.cfi_startproc
	.cfi_signal_frame
	# A PLT's CFA, and then a register that is saved where a word on the stack points.
	.cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
	.skip 3
	.cfi_escape 0x10, 6, 5, 0x77, 8, 0x06, 0x23, 8
	.skip 3
	.cfi_endproc
