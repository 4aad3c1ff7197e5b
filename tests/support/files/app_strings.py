"""A small catalogue of an app's strings in each format."""

I18NEXT = """{
\t"title" : "Caf\\u00e9 for {{name}}",
\t"menu": {"open": ["Open <0>the file</0>", 1e400, null], "icon": "icons/open.png"},
\t"file_one": "one file",
\t"again": "Try $t(menu.open) again",
\t"file_other": "{{count}} files"
}"""
ARB = """{
  "@@locale": "en",
  "hello": "Delete '{name}' now",
  "@hello": {"description": "A question", "placeholders": {"name": {"type": "String"}}},
  "new": "{count, plural, =0{No mail} other{{count} mails}}"
}
"""
EXTENSION = """{ // The name.
  "hello": {"message": "Pay $$5 to $USER$ now", "description": "A note",
            "placeholders": {"user": {"content": "$1", "example": "Some one"}}}
}"""
ANDROID = r"""<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE resources [<!ENTITY app "Acme">]>
<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">
    <!-- A comment -->
    <string name="id" translatable="false">keep me</string>
    <string name="link">@string/id</string>
    <string name="plain">Don\'t say
        \"no\" &amp; go\nhome</string>
    <string name="quoted">"it's  here "</string>
    <string name="styled">Send <b>all</b> to <xliff:g id="who">%1$s</xliff:g>, 5%% of &app;</string>
    <string name="html"><![CDATA[Read <a href=\"x\">the rules</a>]]></string>
    <string-array name="days"><item>first</item><item>second</item></string-array>
    <plurals name="songs">
        <item quantity="one">one song</item>
        <item quantity="other">%d songs</item>
    </plurals>
    <color name="red">#f00</color>
</resources>
"""
XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
 <file original="a" source-language="en" datatype="html"><body>
  <trans-unit id="1">
   <source>Open <g id="1">the <x id="2"/> door</g> <bpt id="3">&lt;b></bpt>now<ept id="3"/></source>
   <note>a note</note>
   <alt-trans><source>other</source><target>anders</target></alt-trans>
  </trans-unit>
  <trans-unit id="2"><source>done</source><target>fertig</target></trans-unit>
  <trans-unit id="3"><source>copy</source><target state="new">copy</target></trans-unit>
  <trans-unit id="4"><source>empty <mrk mtype="protected">name</mrk></source><target/></trans-unit>
  <group translate="no"><trans-unit id="5"><source>fixed</source></trans-unit></group>
 </body></file>
</xliff>"""
XLIFF_2 = """<x:xliff xmlns:x="urn:oasis:names:tc:xliff:document:2.0" version="2.1" srcLang="en">
 <x:file id="f"><x:unit id="1">
  <x:segment><x:source>Open <x:pc id="1">the door</x:pc>.</x:source></x:segment>
  <x:ignorable><x:source> </x:source></x:ignorable>
  <x:segment state="initial"><x:source>{n, plural, one {a day} other {<x:ph id="2"/> days}}</x:source></x:segment>
 </x:unit></x:file>
</x:xliff>"""  # noqa: E501
