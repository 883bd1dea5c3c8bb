import com.google.gson.Gson;
import com.google.gson.JsonParser;
import java.util.List;
import java.util.Map;

/** Parses good and bad orders with Gson, and prints each result or stack trace. R8 inlines much of it. */
public class Orders {
    private static final String[] ORDERS = {
        "{\"pears\": [3, 2], \"plums\": [8, 4]}", "{\"pears\": [3, 0]}", "{\"pears\": [3]}", "{\"pears\": null}",
        "{\"pears\": [\"three\", 1]}", "{\"pears\": [3, 2", "[1, 2]", "{\"pears\": \"\\u12\"}", "{pears [3]}",
    };

    public static void main(String[] arguments) {
        for (String order : ORDERS) {
            for (int way = 0; way < 2; way++) {
                try {
                    System.out.println(way == 0 ? total(order) : total(order, "pears"));
                } catch (RuntimeException failure) {
                    print(failure);
                }
            }
        }
    }

    private static int total(String order) {
        int total = 0;
        for (Object item : new Gson().fromJson(order, Map.class).values()) {
            total += share((List<?>) item);
        }
        return total;
    }

    private static int total(String order, String name) {
        return JsonParser.parseString(order).getAsJsonObject().getAsJsonArray(name).get(1).getAsInt();
    }

    private static int share(List<?> item) {
        return whole(item.get(0)) / whole(item.get(1));
    }

    private static int whole(Object number) {
        return ((Double) number).intValue();
    }

    /** Messages are left out, since ART's name the method that a null was to receive, which R8 renames. */
    private static void print(Throwable failure) {
        for (; failure != null; failure = failure.getCause()) {
            System.out.println(failure.getClass().getName() + ": thrown");
            for (StackTraceElement frame : failure.getStackTrace()) {
                System.out.println("    at " + frame);
            }
        }
    }
}
