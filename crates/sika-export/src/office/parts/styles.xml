<w:docDefaults>
  <w:rPrDefault>
    <w:rPr><w:rFonts w:ascii="Calibri" w:hAnsi="Calibri" w:eastAsia="Microsoft YaHei" w:cs="Calibri"/><w:sz w:val="22"/><w:lang w:val="en-US" w:eastAsia="zh-CN"/></w:rPr>
  </w:rPrDefault>
</w:docDefaults>
<w:style w:type="paragraph" w:default="1" w:styleId="Normal">
  <w:name w:val="Normal"/><w:qFormat/>
  <w:pPr><w:widowControl/></w:pPr>
  <w:rPr><w:color w:val="@INK@"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="BodyText">
  <w:name w:val="Body Text"/><w:basedOn w:val="Normal"/><w:qFormat/>
  <w:pPr><w:spacing w:before="100" w:after="140" w:line="@LINE@" w:lineRule="atLeast"/></w:pPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Title">
  <w:name w:val="Title"/><w:basedOn w:val="Normal"/><w:next w:val="BodyText"/><w:qFormat/>
  <w:pPr><w:pBdr><w:bottom w:val="single" w:sz="12" w:space="8" w:color="@ACCENT@"/></w:pBdr><w:spacing w:before="0" w:after="200"/></w:pPr>
  <w:rPr><w:b/><w:color w:val="@ACCENT@"/><w:sz w:val="50"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Subtitle">
  <w:name w:val="Subtitle"/><w:basedOn w:val="Normal"/><w:next w:val="BodyText"/><w:qFormat/>
  <w:pPr><w:spacing w:before="0" w:after="80"/></w:pPr>
  <w:rPr><w:color w:val="@MUTED@"/><w:sz w:val="28"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Byline">
  <w:name w:val="Byline"/><w:basedOn w:val="Normal"/><w:next w:val="BodyText"/><w:qFormat/>
  <w:pPr><w:spacing w:before="0" w:after="360"/></w:pPr>
  <w:rPr><w:color w:val="@MUTED@"/><w:sz w:val="21"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Heading1">
  <w:name w:val="heading 1"/><w:basedOn w:val="Normal"/><w:next w:val="BodyText"/><w:qFormat/>
  <w:pPr><w:keepNext/><w:keepLines/><w:spacing w:before="400" w:after="80"/><w:outlineLvl w:val="0"/></w:pPr>
  <w:rPr><w:b/><w:color w:val="@ACCENT@"/><w:sz w:val="32"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Heading2">
  <w:name w:val="heading 2"/><w:basedOn w:val="Normal"/><w:next w:val="BodyText"/><w:qFormat/>
  <w:pPr><w:keepNext/><w:keepLines/><w:spacing w:before="260" w:after="80"/><w:outlineLvl w:val="1"/></w:pPr>
  <w:rPr><w:b/><w:color w:val="@INK@"/><w:sz w:val="26"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Heading3">
  <w:name w:val="heading 3"/><w:basedOn w:val="Normal"/><w:next w:val="BodyText"/><w:qFormat/>
  <w:pPr><w:keepNext/><w:keepLines/><w:spacing w:before="200" w:after="80"/><w:outlineLvl w:val="2"/></w:pPr>
  <w:rPr><w:b/><w:color w:val="@INK@"/><w:sz w:val="23"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Heading4">
  <w:name w:val="heading 4"/><w:basedOn w:val="Normal"/><w:next w:val="BodyText"/><w:qFormat/>
  <w:pPr><w:keepNext/><w:keepLines/><w:spacing w:before="160" w:after="80"/><w:outlineLvl w:val="3"/></w:pPr>
  <w:rPr><w:b/><w:color w:val="@MUTED@"/><w:sz w:val="22"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="ListParagraph">
  <w:name w:val="List Paragraph"/><w:basedOn w:val="Normal"/><w:qFormat/>
  <w:pPr><w:spacing w:before="0" w:after="60" w:line="@LINE@" w:lineRule="atLeast"/></w:pPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Quote">
  <w:name w:val="Quote"/><w:basedOn w:val="Normal"/><w:qFormat/>
  <w:pPr><w:pBdr><w:left w:val="single" w:sz="18" w:space="10" w:color="@RULE@"/></w:pBdr><w:spacing w:before="140" w:after="140" w:line="@LINE@" w:lineRule="atLeast"/><w:ind w:left="260"/></w:pPr>
  <w:rPr><w:color w:val="@MUTED@"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Code">
  <w:name w:val="Code"/><w:basedOn w:val="Normal"/><w:qFormat/>
  <w:pPr><w:pBdr><w:top w:val="single" w:sz="4" w:space="6" w:color="@TINT@"/><w:left w:val="single" w:sz="4" w:space="6" w:color="@TINT@"/><w:bottom w:val="single" w:sz="4" w:space="6" w:color="@TINT@"/><w:right w:val="single" w:sz="4" w:space="6" w:color="@TINT@"/></w:pBdr><w:shd w:val="clear" w:color="auto" w:fill="@TINT@"/><w:spacing w:before="160" w:after="200" w:line="250" w:lineRule="atLeast"/><w:ind w:left="130" w:right="130"/></w:pPr>
  <w:rPr><w:rFonts w:ascii="Consolas" w:hAnsi="Consolas"/><w:noProof/><w:sz w:val="17"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Figure">
  <w:name w:val="Figure"/><w:basedOn w:val="Normal"/><w:qFormat/>
  <w:pPr><w:keepNext/><w:spacing w:before="200" w:after="80"/><w:jc w:val="center"/></w:pPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Caption">
  <w:name w:val="caption"/><w:basedOn w:val="Normal"/><w:qFormat/>
  <w:pPr><w:spacing w:before="0" w:after="240"/><w:jc w:val="center"/></w:pPr>
  <w:rPr><w:color w:val="@MUTED@"/><w:sz w:val="18"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Formula">
  <w:name w:val="Formula"/><w:basedOn w:val="Normal"/><w:qFormat/>
  <w:pPr><w:spacing w:before="120" w:after="160"/><w:jc w:val="center"/></w:pPr>
</w:style>
<w:style w:type="paragraph" w:styleId="TableText">
  <w:name w:val="Table Text"/><w:basedOn w:val="Normal"/><w:qFormat/>
  <w:pPr><w:spacing w:before="60" w:after="60"/></w:pPr>
  <w:rPr><w:sz w:val="19"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="TableHeading">
  <w:name w:val="Table Heading"/><w:basedOn w:val="Normal"/><w:qFormat/>
  <w:pPr><w:keepNext/><w:spacing w:before="60" w:after="60"/></w:pPr>
  <w:rPr><w:b/><w:color w:val="@ACCENT@"/><w:sz w:val="19"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="AfterTable">
  <w:name w:val="After Table"/><w:basedOn w:val="Normal"/><w:qFormat/>
  <w:pPr><w:spacing w:line="140" w:lineRule="exact"/></w:pPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Rule">
  <w:name w:val="Rule"/><w:basedOn w:val="Normal"/><w:qFormat/>
  <w:pPr><w:pBdr><w:bottom w:val="single" w:sz="4" w:space="1" w:color="@RULE@"/></w:pBdr><w:spacing w:before="0" w:after="200"/></w:pPr>
  <w:rPr><w:sz w:val="8"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Bibliography">
  <w:name w:val="Bibliography"/><w:basedOn w:val="Normal"/><w:qFormat/>
  <w:pPr><w:spacing w:before="0" w:after="80"/><w:ind w:left="520" w:hanging="520"/></w:pPr>
  <w:rPr><w:sz w:val="19"/></w:rPr>
</w:style>
<w:style w:type="paragraph" w:styleId="Footer">
  <w:name w:val="footer"/><w:basedOn w:val="Normal"/><w:qFormat/>
  <w:pPr><w:jc w:val="right"/></w:pPr>
  <w:rPr><w:color w:val="@MUTED@"/><w:sz w:val="17"/></w:rPr>
</w:style>
<w:style w:type="character" w:styleId="Hyperlink">
  <w:name w:val="Hyperlink"/>
  <w:rPr><w:color w:val="@ACCENT@"/><w:u w:val="single" w:color="@RULE@"/></w:rPr>
</w:style>
<w:style w:type="character" w:styleId="Citation">
  <w:name w:val="Citation"/>
  <w:rPr><w:color w:val="@ACCENT@"/><w:vertAlign w:val="superscript"/></w:rPr>
</w:style>
<w:style w:type="character" w:styleId="InlineCode">
  <w:name w:val="Inline Code"/>
  <w:rPr><w:rFonts w:ascii="Consolas" w:hAnsi="Consolas"/><w:noProof/><w:sz w:val="19"/><w:shd w:val="clear" w:color="auto" w:fill="@TINT@"/></w:rPr>
</w:style>
<w:style w:type="table" w:styleId="Report">
  <w:name w:val="Report"/>
  <w:tblPr>
    <w:tblBorders><w:top w:val="single" w:sz="8" w:space="0" w:color="@ACCENT@"/><w:bottom w:val="single" w:sz="8" w:space="0" w:color="@ACCENT@"/><w:insideH w:val="single" w:sz="4" w:space="0" w:color="@RULE@"/></w:tblBorders>
    <w:tblCellMar><w:left w:w="110" w:type="dxa"/><w:right w:w="110" w:type="dxa"/></w:tblCellMar>
  </w:tblPr>
  <w:tblStylePr w:type="firstRow"><w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="@TINT@"/></w:tcPr></w:tblStylePr>
</w:style>
