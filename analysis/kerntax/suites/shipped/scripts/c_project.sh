# Write a C project in the working directory. `make` builds it, and runs it as a check.
# Usage: sh c_project.sh FILES FUNCTIONS_PER_FILE
set -eu
files=$1 functions=$2

# Each function sorts numbers of its own, so that the compiler can merge none of them.
print_function() {
	cat <<-END
	static int __attribute__((noinline)) sorts_$1(unsigned int seed)
	{
	    unsigned int values[$((20 + $1))], count = sizeof(values) / sizeof(*values);

	    for (unsigned int i = 0; i < count; i++) {
	        unsigned int at = i, value = seed = seed * $((69069 + 4 * $2))u + $((2 * $1 + 1));

	        for (; at && values[at - 1] > value; at--)
	            values[at] = values[at - 1];
	        values[at] = value;
	    }
	    for (unsigned int i = 1; i < count; i++)
	        if (values[i - 1] > values[i])
	            return fprintf(stderr, "%s: %u is out of order\\n", __func__, i), 0;
	    return 1;
	}
	END
}

for file in $(seq "$files"); do
	{
		printf '#include <%s.h>\n' stdio stdlib string
		for function in $(seq "$functions"); do
			print_function "$function" "$file"
		done
		echo "int part_$file(unsigned int seed) { return 0"
		printf '    + sorts_%s(seed)\n' $(seq "$functions")
		echo "; }"
	} >"part_$file.c"
done

{
	printf 'int part_%s(unsigned int seed);\n' $(seq "$files")
	echo "int main(int argc, char **argv) { return $((files * functions)) != 0"
	printf '    + part_%s(argc)\n' $(seq "$files")
	echo "; }"
} >main.c

cat >Makefile <<'END'
check: program ; ./program
program: $(patsubst %.c,%.o,$(wildcard *.c)) ; gcc -o $@ $^
%.o: %.c ; gcc -O2 -pipe -c $<
END
