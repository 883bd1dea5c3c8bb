# A class that needs every kind of section but the hidden-API flags.
.class public Lfixture/Whole;
.super Ljava/lang/Object;
.implements Ljava/lang/Cloneable;
.source "Whole.java"

.annotation runtime Lfixture/Note;
    aByte = 0x7t
    aShort = -0x123s
    aChar = 'é'
    anInt = 0x123456
    aLong = 0x123456789aL
    aFloat = 1.5f
    aDouble = 0.1
    aString = "\u0000\ud800 lone"
    aType = [Lfixture/Whole;
    aField = Lfixture/Whole;->count:I
    aMethod = Lfixture/Whole;->same(I)I
    anEnum = .enum Ljava/lang/Thread$State;->NEW:Ljava/lang/Thread$State;
    nothing = null
    aFlag = true
    nested = {
        { 0x1, 0x2 },
        .subannotation Lfixture/Note;
            inner = { }
        .end subannotation
    }
.end annotation

.field static final NAME:Ljava/lang/String; = "whole"
.field volatile count:I
    .annotation runtime Lfixture/Note;
    .end annotation
.end field

.method static native outside()V
.end method

.method static same(I)I
    .registers 2
    .line 7
    add-int/lit8 v0, p0, 0x1
    return v0
.end method

.method static twin(I)I
    .registers 2
    .line 7
    add-int/lit8 v0, p0, 0x1
    return v0
.end method

.method name()Ljava/lang/String;
    .registers 2
    invoke-super {p0}, Ljava/lang/Object;->toString()Ljava/lang/String;
    move-result-object v0
    return-object v0
.end method

.method twinName()Ljava/lang/String;
    .registers 2
    invoke-super {p0}, Ljava/lang/Object;->toString()Ljava/lang/String;
    move-result-object v0
    return-object v0
.end method

.method static handles(J)J
    .registers 6
    const-method-handle v0, invoke-static@Lfixture/Whole;->handles(J)J
    const-method-type v1, (II)V
    invoke-polymorphic {v0, p0, p1}, Ljava/lang/invoke/MethodHandle;->invoke([Ljava/lang/Object;)Ljava/lang/Object;, (J)J
    move-result-wide v2
    invoke-custom {v2, v3}, call_site_0("linked", (J)J, "extra")@Lfixture/Whole;->link(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;Ljava/lang/invoke/MethodType;Ljava/lang/String;)Ljava/lang/invoke/CallSite;
    move-result-wide v2
    return-wide v2
.end method

.method static payloads(I[S)I
    .registers 5
    .param p0, "key"
        .annotation runtime Lfixture/Note;
        .end annotation
    .end param
    .param p1, "values"
    .prologue
    .line 20
    move v2, p0
    move v1, v2
    .local v1, "copy":I
    :try
    .line 21
    fill-array-data p1, :elements
    :tried
    .catch Ljava/lang/NullPointerException; {:try .. :tried} :failed
    .catchall {:try .. :tried} :two
    .source "Other.java"
    .line 400
    packed-switch v1, :packed
    .end local v1
    sparse-switch v1, :sparse
    .restart local v1
    .line 23
    .epilogue
    return v1
    :failed
    const/4 v0, -0x1
    return v0
    :two
    const/4 v0, 0x2
    return v0
    :elements
    .array-data 2
        0x1s 0x2s 0x3s
    .end array-data
    :packed
    .packed-switch 0x1
        :two
        :failed
    .end packed-switch
    :sparse
    .sparse-switch
        -0x10 -> :two
        0x1000 -> :failed
    .end sparse-switch
.end method
