import java.util.HashMap;
import java.util.Map;
import java.util.function.IntToLongFunction;

/** Arithmetic, lambdas, maps and garbage, for as many rounds as the argument says. */
public class Busy {
    static long spin(int steps) {
        long sum = 0;
        for (int i = 0; i < steps; i++) sum += i ^ (sum >> 3);
        return sum;
    }

    static long count() {
        Map<Integer, Integer> counts = new HashMap<>();
        for (int i = 0; i < 500; i++) counts.merge(i % 200, 1, Integer::sum);
        return counts.values().stream().map(count -> "n" + count).distinct().count();
    }

    public static void main(String[] arguments) {
        IntToLongFunction work = steps -> spin(steps);
        long total = 0;
        for (int round = Integer.parseInt(arguments[0]); round > 0; round--)
            total += work.applyAsLong(50000) + count();
        System.out.println(total);
    }
}
