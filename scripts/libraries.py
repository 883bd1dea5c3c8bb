"""Compiles Debian's gson and commons-math3 to the `shared` rows of testdata/corpus.tsv.

dx gives the very bytes of the table. The table's other files are from R8 8.3, which no registry has, so they are built
with the R8 in bundletool.jar. The results have the same names, public classes and kinds of line table, but other code.
"""

import subprocess
import zipfile
from pathlib import Path
from shutil import which

from corpus import CACHE, ROOT, Row

JARS = Path("/usr/share/java")
RULES = """
-keep public class * { public protected *; }
-keepattributes SourceFile,LineNumberTable,Signature,InnerClasses,EnclosingMethod,*Annotation*
-dontwarn **
"""


def write_java8(jar: Path) -> None:
    """R8 3.3 cannot read the classes of JDK 17, so it gets the signatures of Java 8 that the JDK carries."""
    signatures = zipfile.ZipFile(Path(which("javac") or "javac").resolve().parent.parent / "lib/ct.sym")
    parts = (name.split("/", 2) for name in signatures.namelist() if name.endswith(".sig"))
    names = {path: f"{releases}/{module}/{path}" for releases, module, path in parts if "8" in releases}
    with zipfile.ZipFile(jar, "w") as archive:
        for path, name in names.items():
            if "module-info" not in path:
                archive.writestr(path.removesuffix(".sig") + ".class", signatures.read(name))


def compile_library(row: Row, folder: Path) -> None:
    """Makes the DEX file of `row` in `folder`, and R8's mapping beside it. Its name is LIBRARY.COMPILER.dex."""
    library, compiler, _ = row.file.split(".")
    jar, dex = JARS / f"{library}.jar", folder / row.file
    if compiler == "dx":
        dx = str(ROOT / "tools/art-oracle/art-dx")
        command = [dx, f"--min-sdk-version={row.min_sdk}", f"--output={dex}", str(jar)]
        subprocess.run(command, check=True, capture_output=True)
        return
    write_java8(folder / "java8.jar")
    (folder / "rules.pro").write_text(RULES)
    r8 = ["java", "-XX:TieredStopAtLevel=1", "-cp", str(CACHE.resolve() / "bundletool.jar"), "com.android.tools.r8.R8"]
    flags = ["--release", "--min-api", str(row.min_sdk), "--lib", "java8.jar", "--pg-conf", "rules.pro"]
    outputs = ["--output", ".", "--pg-map-output", dex.with_suffix(".map").name]
    subprocess.run([*r8, *flags, *outputs, str(jar)], cwd=folder, check=True, capture_output=True)
    (folder / "classes.dex").rename(dex)
