import com.google.gson.*;
import com.google.gson.annotations.*;
import com.google.gson.internal.LazilyParsedNumber;
import com.google.gson.internal.LinkedTreeMap;
import com.google.gson.internal.bind.JsonTreeReader;
import com.google.gson.internal.bind.util.ISO8601Utils;
import com.google.gson.reflect.TypeToken;
import com.google.gson.stream.*;
import java.io.*;
import java.lang.reflect.Type;
import java.math.*;
import java.text.ParsePosition;
import java.util.*;
import java.util.concurrent.atomic.*;

/** Exercises gson 2.10: binding, trees, streams, every builder option, and damaged documents. */
public class GsonDriver {
    enum Colour { RED, @SerializedName(value = "verdant", alternate = "g") GREEN, BLUE }

    static class Box<T> {
        T item;
        List<? extends T> more;
        T[] array;
    }

    @JsonAdapter(PointAdapter.class)
    static class Point {
        int x = 3;
    }

    static class PointAdapter extends TypeAdapter<Point> {
        @Override
        public void write(JsonWriter out, Point point) throws IOException {
            out.value("x" + point.x);
        }

        @Override
        public Point read(JsonReader in) throws IOException {
            Point point = new Point();
            point.x = Integer.parseInt(in.nextString().substring(1));
            return point;
        }
    }

    static class Base {
        @Expose protected long serialNumber = Long.MIN_VALUE;
        @Since(2) String aNewField = "<b>\u2028\"\\\t\u00e9";
        @Until(2) char oldField = '\n';
        transient int hidden = 4;
    }

    static class Everything extends Base {
        @Expose(deserialize = false) boolean flag = true;
        @SerializedName("b") byte small = -7;
        short medium = 300;
        float single = 1.5e-7f;
        double[][] grid = {{1, -0.0}, {}, {1e300}};
        Integer absent;
        BigDecimal decimal = new BigDecimal("1.2300E+5");
        BigInteger huge = BigInteger.TEN.pow(30);
        Colour colour = Colour.GREEN;
        Point point = new Point();
        Map<Colour, List<Integer>> byColour = new TreeMap<>();
        Map<List<Integer>, String> byList = new LinkedHashMap<>();
        SortedSet<String> names = new TreeSet<>(Arrays.asList("b", "a"));
        Queue<Long> queue = new ArrayDeque<>(Arrays.asList(1L, 2L));
        EnumSet<Colour> colours = EnumSet.of(Colour.RED, Colour.BLUE);
        Box<String> box = new Box<>();
        Object anything = Arrays.asList(1, "two", 3.5, null);
        BitSet bits = BitSet.valueOf(new long[] {37});
        UUID id = new UUID(1, 2);
        Locale locale = new Locale("de", "CH", "x");
        java.net.URI uri = java.net.URI.create("urn:example:a");
        StringBuilder builder = new StringBuilder("sb");
        AtomicInteger counter = new AtomicInteger(5);
        AtomicLongArray counters = new AtomicLongArray(2);
        AtomicIntegerArray smallCounters = new AtomicIntegerArray(2);
        JsonElement tree = JsonParser.parseString("{a:[1,{}]}");

        Everything() {
            byColour.put(Colour.BLUE, Arrays.asList(1, null));
            byList.put(Arrays.asList(4, 5), "list");
            box.item = "item";
            box.array = new String[] {"x", null};
        }
    }

    static final String[] DOCUMENTS = {
        "{\"a\": [1, -2.5e3, true, null, \"\\u0041\\n\\/\"], \"b\": {\"c\": 9007199254740993, \"d\": []}}",
        ")]}'\n// note\n{a => 'b'; c = [,x;NaN] /* note */ # note\n}",
        "[-0, 0.1, 1E+2, 2147483648, -9223372036854775808, 9223372036854775808, \"12\", TRUE, 01]",
    };

    static final Class<?>[] TARGETS = {
        Object.class, int[].class, long[].class, double[].class, String[].class, boolean[].class, Number[].class,
        char[].class, BigDecimal[].class, Colour[].class, Map.class, List.class, Everything.class, JsonObject.class,
    };

    static List<GsonBuilder> builders() {
        List<GsonBuilder> all = new ArrayList<>(Arrays.asList(
            new GsonBuilder().setPrettyPrinting().serializeNulls(),
            new GsonBuilder().disableHtmlEscaping().enableComplexMapKeySerialization().generateNonExecutableJson(),
            new GsonBuilder().setVersion(1).setLongSerializationPolicy(LongSerializationPolicy.STRING),
            new GsonBuilder().setVersion(3).serializeSpecialFloatingPointValues().setLenient(),
            new GsonBuilder().excludeFieldsWithoutExposeAnnotation().disableInnerClassSerialization(),
            new GsonBuilder().excludeFieldsWithModifiers(java.lang.reflect.Modifier.PROTECTED).disableJdkUnsafe(),
            new GsonBuilder().addReflectionAccessFilter(ReflectionAccessFilter.BLOCK_ALL_PLATFORM),
            new GsonBuilder().registerTypeAdapter(Box.class, (InstanceCreator<Box<?>>) type -> new Box<String>()),
            new GsonBuilder()
                .registerTypeHierarchyAdapter(Set.class, (JsonSerializer<Set<?>>) (set, type, context) -> context.serialize(set.toArray()))
                .registerTypeAdapter(UUID.class, (JsonDeserializer<UUID>) (json, type, context) -> new UUID(json.getAsString().length(), 0)),
            new GsonBuilder().setExclusionStrategies(new ExclusionStrategy() {
                @Override
                public boolean shouldSkipField(FieldAttributes field) {
                    return field.getName().startsWith("b") || field.getAnnotation(Since.class) != null;
                }

                @Override
                public boolean shouldSkipClass(Class<?> type) {
                    return type.isEnum();
                }
            })));
        for (FieldNamingPolicy policy : FieldNamingPolicy.values()) {
            all.add(new GsonBuilder().enableComplexMapKeySerialization().setFieldNamingPolicy(policy));
        }
        for (ToNumberPolicy policy : ToNumberPolicy.values()) {
            all.add(new GsonBuilder().enableComplexMapKeySerialization().setObjectToNumberStrategy(policy));
        }
        return all;
    }

    /** Reads to the end, now and then skipping a value or asking for a kind that may be wrong. */
    static String walk(JsonReader reader, Random random) {
        StringBuilder seen = new StringBuilder();
        try {
            for (JsonToken token; (token = reader.peek()) != JsonToken.END_DOCUMENT; seen.append(reader.getPath())) {
                int choice = random.nextInt(12);
                switch (token) {
                    case BEGIN_ARRAY: if (choice == 0) reader.skipValue(); else reader.beginArray(); break;
                    case BEGIN_OBJECT: if (choice == 0) reader.skipValue(); else reader.beginObject(); break;
                    case END_ARRAY: reader.endArray(); break;
                    case END_OBJECT: reader.endObject(); break;
                    case NAME: seen.append(reader.nextName()); break;
                    case BOOLEAN: seen.append(reader.nextBoolean()); break;
                    case NULL: reader.nextNull(); break;
                    default:
                        if (choice == 0) seen.append(reader.nextInt());
                        else if (choice == 1) seen.append(reader.nextLong());
                        else if (choice == 2) seen.append(reader.nextDouble());
                        else if (choice == 3) reader.skipValue();
                        else seen.append(reader.nextString()).append(reader.getPreviousPath());
                }
            }
        } catch (IOException | RuntimeException e) {
            seen.append(e);
        }
        return seen.toString();
    }

    static void documents(Sweep sweep) {
        Gson gson = new Gson();
        Random random = new Random(2);
        for (int round = 0; round < 600; round++) {
            StringBuilder damaged = new StringBuilder(DOCUMENTS[round % DOCUMENTS.length]);
            if (round >= 60) {
                damaged.setCharAt(random.nextInt(damaged.length()), "{}[]\"'\\,:;/#*-.eu0 \n".charAt(random.nextInt(20)));
            }
            String text = damaged.toString();
            JsonReader reader = new JsonReader(new StringReader(text));
            reader.setLenient(random.nextInt(3) > 0);
            Class<?> target = TARGETS[random.nextInt(TARGETS.length)];
            sweep.show("stream", () -> walk(reader, random));
            sweep.show("tree", () -> walk(new JsonTreeReader(JsonParser.parseString(text)), random));
            sweep.show("bind", () -> gson.toJson(gson.fromJson(text, target)));
        }
        sweep.show("several", () -> {
            List<String> all = new ArrayList<>();
            new JsonStreamParser("[1] {a:2} 'three'").forEachRemaining(element -> all.add(element.toString()));
            return all;
        });
        for (String date : new String[] {"2020-02-29T23:59:60.12Z", "20200229T1015Z", "2020-02-30T00:00Z", "2020-x"}) {
            sweep.show("date", () -> ISO8601Utils.format(ISO8601Utils.parse(date, new ParsePosition(0)), true));
        }
    }

    static void balancedMap(Sweep sweep) {
        Map<Integer, Integer> map = new LinkedTreeMap<>();
        Random random = new Random(3);
        for (int step = 0; step < 1000; step++) {
            int key = random.nextInt(90);
            Integer old = random.nextBoolean() ? map.put(key, step) : map.remove(key);
            if (step % 50 == 0) {
                map.keySet().removeIf(other -> other % 17 == key % 17);
                sweep.show("map", () -> old + " " + map + map.entrySet().contains(new AbstractMap.SimpleEntry<>(key, old)));
            }
        }
    }

    public static void main(String[] arguments) throws Throwable {
        Sweep sweep = new Sweep("toString");
        for (GsonBuilder builder : builders()) {
            Gson gson = builder.create().newBuilder().create();
            sweep.show("write", () -> gson.toJson(new Everything()));
            sweep.show("read", () -> gson.toJson(gson.fromJson(gson.toJson(new Everything()), Everything.class)));
            sweep.show("trees", () -> gson.toJson(gson.fromJson(gson.toJsonTree(new Everything()), Everything.class)));
            sweep.show("special", () -> gson.toJson(new double[] {Double.NaN}));
        }
        documents(sweep);
        balancedMap(sweep);

        Type nested = new TypeToken<Map<String, ? super Box<int[]>[]>>() {}.getType();
        Type[] types = {nested, TypeToken.getParameterized(Box.class, Colour.class).getType(), TypeToken.getArray(nested).getType()};
        for (Type type : types) {
            sweep.show("type", () -> type + " " + TypeToken.get(type).getRawType() + TypeToken.get(type).equals(TypeToken.get(nested)));
            sweep.show("generic", () -> new Gson().toJson(new Gson().<Object>fromJson("{item: g, more: [RED], array: [BLUE]}", type)));
        }
        for (String text : new String[] {"a", "7", "[3]", "1.5", "true", "{a: {}, b: [1, 2]}", "null"}) {
            sweep.offer(() -> text);
            sweep.offer(() -> JsonParser.parseString(text));
            sweep.offer(() -> new LazilyParsedNumber(text));
        }
        for (String text : new String[] {"a", "7", "[3]", "[1, [], 2.5]", "1e40", "true", "{a: {}, b: [1, 2]}", "null"}) {
            sweep.methods(3, () -> JsonParser.parseString(text));
            sweep.methods(2, () -> new LazilyParsedNumber(text));
        }
        sweep.methods(3, () -> new JsonWriter(new StringWriter()).beginArray().value(1));
        sweep.methods(3, () -> new JsonWriter(new StringWriter()).beginObject().name("a"));
        sweep.methods(3, () -> new JsonWriter(new StringWriter()).beginObject());
        sweep.print();
    }
}
