package dexalloc.gradle;

import org.gradle.api.GradleException;
import org.gradle.api.Project;
import org.gradle.api.Task;
import org.gradle.api.execution.TaskExecutionGraph;
import org.gradle.api.provider.Provider;

/** Keeps crash reporters from getting R8's mapping for an app that it no longer describes. */
final class MappingUploads {
    private static final String SENTRY_SWITCH = "autoUploadProguardMapping";

    private MappingUploads() {}

    /** Fails before any task runs, because an upload needs only R8 and so could finish before dexalloc starts. */
    static void forbid(Project project, String variant) {
        project.getGradle().getTaskGraph().whenReady(graph -> {
            Task crashlytics = scheduled(project, graph, "uploadCrashlyticsMappingFile" + variant);
            if (crashlytics != null) {
                throw refusal(crashlytics, "mappingFileUploadEnabled");
            }
            Task sentry = scheduled(project, graph, "uploadSentryProguardMappings" + variant);
            if (sentry != null && !isSwitchedOff(sentry)) {
                throw refusal(sentry, SENTRY_SWITCH);
            }
        });
    }

    private static Task scheduled(Project project, TaskExecutionGraph graph, String name) {
        Task task = project.getTasks().findByName(name);
        return task != null && task.getEnabled() && graph.hasTask(task) ? task : null;
    }

    /** Sentry's task runs even when its upload is off. */
    private static boolean isSwitchedOff(Task sentry) {
        return sentry.hasProperty(SENTRY_SWITCH)
                && sentry.property(SENTRY_SWITCH) instanceof Provider<?> upload
                && Boolean.FALSE.equals(upload.getOrNull());
    }

    private static GradleException refusal(Task upload, String setting) {
        return new GradleException(upload.getPath() + " would upload R8's mapping, which gives wrong lines once "
                + "dexalloc.addressMappings is set. Set " + setting + " to false and upload the mapping from that "
                + "folder, or remove addressMappings.");
    }
}
