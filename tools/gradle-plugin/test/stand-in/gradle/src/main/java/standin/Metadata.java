package standin;

import groovy.json.JsonOutput;
import groovy.json.JsonSlurper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** The part of {@code output-metadata.json} that names files. As in AGP, its paths are relative to its folder. */
record Metadata(List<Path> apks, List<Path> profiles) {
    private static final String NAME = "output-metadata.json";

    @SuppressWarnings("unchecked")
    static Metadata load(Path folder) {
        var json = (Map<String, List<String>>) new JsonSlurper().parse(folder.resolve(NAME).toFile());
        return new Metadata(
                json.get("elements").stream().map(folder::resolve).toList(),
                json.get("baselineProfiles").stream().map(folder::resolve).toList());
    }

    void save(Path folder) {
        var json = Map.of("elements", relative(folder, apks), "baselineProfiles", relative(folder, profiles));
        try {
            Files.writeString(folder.resolve(NAME), JsonOutput.toJson(json));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static List<String> relative(Path folder, List<Path> paths) {
        return paths.stream().map(path -> folder.relativize(path).toString()).toList();
    }
}
