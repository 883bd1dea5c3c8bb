# Each kind of statement and literal that the assembler takes, for comparing the parser with it.
.class public final Lrepair/Syntax;
.super Ljava/lang/Object;
.source "Syntax.java"
.implements Ljava/lang/Runnable;

.annotation runtime Lrepair/Note;
    text = "a # b \" .end annotation"
    nested = {
        .subannotation Lrepair/Note;
            kinds = { I, [[J, Ljava/lang/String;, V }
            empty = {}
        .end subannotation,
        .subannotation Lrepair/Note;
        .end subannotation
    }
    member = Lrepair/Syntax;-><init>()V
    field = Lrepair/Syntax;->static:I
    choice = .enum Ljava/lang/Thread$State;->NEW:Ljava/lang/Thread$State;
    rest = { '#', '\'', null, true, -1.5E-3f, NaN, -Infinity, 0x7ft }
.end annotation

.field public static static:I = -0x1
.field private volatile transient größe:[Ljava/lang/String;
    .annotation build Lrepair/Note;
    .end annotation
.end field

.method public native run()V
.end method

.method static literals()V
    .registers 2
    const/4 v0, -8
    const/16 v0, 0xffff
    const/16 v0, 017
    const/16 v0, '\n'
    const/16 v0, 'é'
    const v0, 0xffffffff
    const v0, 1.5f
    const v0, -0x1.8p1f
    const v0, true
    const/high16 v0, -0x40800000    # -1.0f
    const/high16 v0, -Infinityf
    const-wide/16 v0, -0x8000
    const-wide/32 v0, 0x7fffffff
    const-wide v0, -0x8000000000000000L
    const-wide v0, 1e-3
    const-wide v0, .5d
    const-wide v0, NaN
    const-wide/high16 v0, 0x3ff0000000000000L
    const-string v0, "\t\"\\\u0000\ud83d é # 😀"
    const-string/jumbo v0, ""
    sget v0, static:I
    rsub-int v0, v0, -0x8000
    ushr-int/lit8 v0, v0, 0x1ft
    invoke-static {}, literals()V
    return-void
.end method

.method static payloads(I[B[D)V
    .locals 0
    .param p0, "key"    # I
        .annotation runtime Lrepair/Note;
        .end annotation
    .end param
    .param p2, "doubles"
    .prologue
    .line 7
    :outer fill-array-data p1, :bytes :inner
    .local p1, "bytes":[B, "[B"
    fill-array-data p2, :doubles
    :inner_end
    .line 0x3
    .end local p1
    invoke-virtual {p2}, [D->clone()Ljava/lang/Object;
    :outer_end
    .catch Ljava/lang/RuntimeException; {:inner .. :inner_end} :out
    .catch Ljava/lang/Error; {:outer .. :outer_end} :out
    .catchall {:inner .. :outer_end} :0
    .restart local p1
    packed-switch p0, :packed
    :0
    sparse-switch p0, :sparse
    :out
    .epilogue
    return-void
    :bytes
    .array-data 1
        0xfft -0x2t 3
    .end array-data
    :doubles
    .array-data 8
        1.0 -0x1L
    .end array-data
    :packed
    .packed-switch -0x1
        :0
        :out
    .end packed-switch
    :sparse
    .sparse-switch
        0x7 -> :out
        -0x7 -> :out
    .end sparse-switch
.end method

.method static handles(Ljava/lang/invoke/MethodHandle;J)V
    .locals 1
    invoke-polymorphic {p0, p1, p2}, Ljava/lang/invoke/MethodHandle;->invoke([Ljava/lang/Object;)Ljava/lang/Object;, (J)V
    const-method-type v0, (IJ)[Z
    const-method-handle v0, static-get@Lrepair/Syntax;->static:I
    invoke-custom/range {p1 .. p2}, call_site_0("run", (J)V, ()V, invoke-static@Lrepair/Syntax;->literals()V, 0x1, "x")@Lrepair/Syntax;->link()Ljava/lang/invoke/CallSite;
    return-void
.end method
